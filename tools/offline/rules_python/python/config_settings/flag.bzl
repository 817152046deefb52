"""The rule of the python_version flag."""

version_flag = rule(implementation = lambda ctx: [], build_setting = config.string(flag = True))
