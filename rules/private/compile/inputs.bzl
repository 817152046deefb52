"""Parts a recipe's inputs and options into those of every compile, and those that a scan decides on."""

load("//rules/private/compile/compilers:adapter.bzl", "SearchOptionInfo", "split_search_options")

visibility("private")

def declared_headers(ctx, headers, cuda):
    """A dict whose keys are the headers of a library's deps.

    Those of the toolkit are left out. Every compile has them, whether or not a dependency names them too.

    Args:
        ctx: Of the compile stage.
        headers: A depset of all the deps' headers.
        cuda: The CudaSettingsInfo.

    Returns:
        The dict.
    """
    files = headers.to_list()
    toolkit = {file.owner.repo_name: None for file in (cuda.files.to_list() if files else [])}
    own = ["", ctx.label.repo_name]
    return {file: None for file in files if file.owner.repo_name in own or file.owner.repo_name not in toolkit}

def fixed_inputs(command, source, declared, previous):
    """The inputs of a recipe that are neither its source nor among the `declared` headers.

    Args:
        command: The recipe's CommandInfo.
        source: Its source.
        declared: The result of `declared_headers`.
        previous: An earlier result or None. It is returned if it is the same, which saves memory.

    Returns:
        A struct with a depset `files`, and a dict `folders` whose keys are all the folders above them.
    """

    # A module map lists a target's headers, so it changes with them. Most builds never read one.
    skipped = "" if "module-map" in " ".join(command.argv) else "cppmap"
    files = [
        file
        for file in command.inputs.to_list()
        if file not in declared and file != source and not (skipped and file.extension == skipped)
    ]
    if previous and previous.listed == files:
        return previous
    folders = {}
    for folder in {file.dirname: None for file in files + [source]}:
        parts = folder.split("/")
        folders |= {"/".join(parts[:end + 1]): None for end in range(len(parts))}
    return struct(files = depset(files), folders = folders, listed = files)

def search_options(command, argv, fixed):
    """Returns a list of SearchOptionInfo, and the other words of `argv`.

    Each dependency brings folders. One that holds only declared headers is optional, so that a new
    dependency does not change the command line of a unit that reads nothing of it.

    Args:
        command: The recipe's CommandInfo.
        argv: Its words.
        fixed: The result of `fixed_inputs`.

    Returns:
        Two lists.
    """
    optional = {folder: None for folder in command.folders.to_list() if folder not in fixed.folders and not folder.startswith(("/", "."))}
    taken, others = split_search_options(argv)
    return [SearchOptionInfo(folder = folder, optional = folder in optional, words = words) for folder, words in taken], others
