"""The tiles that tune_attention.py ranks, by head_dim, as each back end's libraries.bzl writes them."""

load("//csrc/attention/sm80:libraries.bzl", "portable_forward", "split_kv", portable_tiles = "forward_tiles")
load("//csrc/attention/sm90:libraries.bzl", "backward_tiles", "forward_tiles", "hopper_backward", "hopper_forward")

visibility("private")

_HOPPER_FORWARD = {
    64: [(2, 192, 3, True), (3, 96, 4, True), (3, 128, 4, True), (3, 128, 4, False)],
    128: [(2, 128, 2, True), (2, 128, 2, False), (2, 160, 2, True)],
    192: [(2, 64, 2, True), (2, 96, 2, True), (2, 112, 2, True)],
    256: [(2, 64, 2, True), (2, 80, 2, True)],
}

_HOPPER_BACKWARD = {
    64: [(128, 128, 2, 2, False), (128, 128, 3, 1, False), (64, 128, 3, 2, False)],
    128: [(64, 128, 2, 1, True), (64, 128, 2, 2, False), (64, 128, 3, 1, False)],
}

_PORTABLE_FORWARD = {128: [(4, 32, 48, 2, False, 2), (4, 32, 64, 1, False, 2)]}

_SPLIT_KV = {
    128: [(4, 16, 64, 2, True, 2), (4, 16, 32, 4, True, 2), (4, 16, 32, 3, True, 3), (4, 16, 128, 1, True, 2)],
}

# buildifier: disable=unnamed-macro
def candidate_libraries():
    """Declares a library for each table.

    Returns:
        Their names.
    """
    libraries = {
        "hopper_backward_candidates": (hopper_backward, backward_tiles, _HOPPER_BACKWARD, {}),
        "hopper_forward_candidates": (hopper_forward, forward_tiles, _HOPPER_FORWARD, {"causal": False}),
        "portable_forward_candidates": (portable_forward, portable_tiles, _PORTABLE_FORWARD, {"causal": False}),
        "split_kv_candidates": (split_kv, portable_tiles, _SPLIT_KV, {"causal": False}),
    }
    for name, (library, axes_of, table, other_axes) in libraries.items():
        library(
            name = name,
            archs = ["90a"],
            file_name = None,
            points = [
                dict(axes_of(*tiles), dtype = "bf16", head_dim = head_dim, **other_axes)
                for head_dim, choices in table.items()
                for tiles in choices
            ],
            tags = ["manual"],
        )
    return libraries.keys()
