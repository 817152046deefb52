"""Looks for hipcc on PATH, and then in ROCm's usual folder."""

def _find_hipcc_impl(rctx):
    rctx.getenv("PATH")
    usual = rctx.path("/opt/rocm/bin/hipcc")
    found = rctx.which("hipcc") or (usual if usual.exists else None)
    rctx.file("BUILD.bazel")
    rctx.file("path.bzl", "HIPCC = {}\n".format(repr(str(found.realpath) if found else None)))

find_hipcc = repository_rule(
    doc = "Writes `path.bzl`, in which `HIPCC` is the compiler's path or None.",
    implementation = _find_hipcc_impl,
    local = True,
)
