"""A flag for where the back ends run."""

visibility("private")

PLATFORMS = ["host", "gfx90a"]

def _platform_flag_impl(ctx):
    if ctx.build_setting_value not in PLATFORMS:
        fail("--{}: unknown platform {}; the valid choices are: {}".format(
            "//{}:{}".format(ctx.label.package, ctx.label.name),
            repr(ctx.build_setting_value),
            ", ".join(PLATFORMS),
        ))
    return []

platform_flag = rule(implementation = _platform_flag_impl, build_setting = config.string(flag = True))
