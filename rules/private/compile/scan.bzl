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
    return json.encode({"command": "scan", "output": task.bundle.path, "request": request})

def _option_lines(option):
    return [] if option.optional else ["option " + word for word in option.words]

def empty_bundle(ctx, job, stem):
    """What `scan` would write if the library has no headers, without the cost of running it."""
    bundle = ctx.actions.declare_file(stem + ".bundle")
    ctx.actions.write(bundle, ctx.actions.args().set_param_file_format("multiline").add_all(job.search, map_each = _option_lines))
    return bundle

def scan(ctx, job, source, stem, request, detail, inputs):
    """Declares the action.

    Args:
        ctx: Of a rule with GENERATOR_ATTRS.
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
        ctx.executable._generator,
        struct(bundle = bundle, detail = detail, job = job, request = request, source = source, unused = unused),
        encode = _message,
        worker = "KernelGenerate",
        inputs = depset([source.file, job.shared.header_list], transitive = [job.shared.headers, inputs]),
        outputs = [bundle, unused],
        unused_inputs_list = unused,
        mnemonic = "KernelScan",
        progress_message = "Finding the headers for %{output}",
    )
    return bundle
