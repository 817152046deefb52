"""The action that finds the headers which a unit reads, and puts them into one file: its bundle.

A shared cache keys an action on all its declared inputs. A compile declares only its bundle, so a
change to any other header runs this cheap action again, and nothing else.
"""

load("//rules/private/support:generator.bzl", "run_worker")

visibility("private")

def _message(task):
    request = task.request(task.job, task.source, task.detail) | {
        "headers": task.job.shared.header_list.path,
        "source": task.source.file.path,
        "unused": task.unused.path,
    }
    return json.encode({"output": task.bundle.path, "request": request})

def empty_bundle(ctx, search, known):
    """What `scan` would write for each unit of a library that has no headers.

    Args:
        ctx: Of the compile stage.
        search: The recipe's list of SearchOptionInfo.
        known: A dict, empty at first, in which the calls for one library keep their files.

    Returns:
        The bundle. Its name depends on its text alone.
    """
    text = "".join(["option {}\n".format(word) for option in search if not option.optional for word in option.words])
    if text not in known:
        known[text] = ctx.actions.declare_file("%s/%x.options" % (ctx.label.name, hash(text) & 0xffffffff))
        ctx.actions.write(known[text], text)
    return known[text]

def scan(ctx, job, source, stem, request, detail, inputs):
    """Declares the action.

    Args:
        ctx: Of any rule.
        job: A RecipeJobInfo.
        source: The unit's SourceInfo.
        stem: Of the outputs.
        request: A function from `job`, `source` and `detail` to a dict that says how to scan.
        detail: For `request`.
        inputs: A depset of what the scan reads, besides the source and the library's headers.

    Returns:
        The bundle.
    """
    bundle, unused = ctx.actions.declare_file(stem + ".bundle"), ctx.actions.declare_file(stem + ".unused")
    run_worker(
        ctx,
        job.shared.scanner,
        struct(bundle = bundle, detail = detail, job = job, request = request, source = source, unused = unused),
        encode = _message,
        inputs = depset([source.file, job.shared.header_list], transitive = [job.shared.headers, inputs]),
        outputs = [bundle, unused],
        unused_inputs_list = unused,
        mnemonic = "KernelScan",
        progress_message = "Finding the headers for %{output}",
    )
    return bundle
