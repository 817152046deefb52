"""Holds a report against a kernel_budget_test's limits."""

from collections.abc import Iterator, Mapping

from kernelgen.model import Json, point_text


def _over_in_size(report: Json, limit: int) -> Iterator[str]:
    size = report["total"]["object_bytes"]
    if size > limit:
        largest = max(report["points"], key=lambda point: point["object_bytes"])
        yield (
            f"the objects have {size} bytes, over max_object_bytes = {limit}; the largest point is "
            f"{largest['library']} ({point_text(largest['params'])}), "
            f"with {round(largest['object_bytes'])}"
        )


def _over_in_kernels(report: Json, figure: str, limit: int) -> Iterator[str]:
    if report["total"][figure] is None:
        yield f"max_{figure} is set, but no kernel of {report['target']} was compiled to a cubin"
    for point in report["points"]:
        if (point[figure] or 0) > limit:
            kernels = report["objects"][point["object"]]["kernels"]
            own = [kernel for kernel in kernels if kernel["name"] in point["kernels"]]
            worst = max(own, key=lambda kernel: kernel[figure])
            yield (
                f"{point['library']} ({point_text(point['params'])}): {figure} = {point[figure]}, "
                f"over max_{figure} = {limit}, in {worst['name']} for {worst['arch']}"
            )


def _over_in_shared_memory(report: Json, limit: int) -> Iterator[str]:
    """A block needs its static and its dynamic shared memory together."""
    if all(report["total"][each] is None for each in ["shared_bytes", "dynamic_shared_bytes"]):
        yield (
            f"max_shared_bytes is set, but no kernel of {report['target']} was compiled to a cubin "
            "or declares shared_bytes"
        )
    for point in report["points"]:
        fixed, dynamic = point["shared_bytes"] or 0, point["dynamic_shared_bytes"] or 0
        if fixed + dynamic > limit:
            yield (
                f"{point['library']} ({point_text(point['params'])}): {fixed} static and {dynamic} "
                f"dynamic bytes of shared memory, over max_shared_bytes = {limit}"
            )


def excesses(report: Json, limits: Mapping[str, int]) -> Iterator[str]:
    """A line for each limit that is passed. `limits` is keyed by the report's field names."""
    for figure, limit in limits.items():
        if figure == "object_bytes":
            yield from _over_in_size(report, limit)
        elif figure == "shared_bytes":
            yield from _over_in_shared_memory(report, limit)
        else:
            yield from _over_in_kernels(report, figure, limit)
