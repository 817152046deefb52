"""Tests the error for receipt 0, which is AITER's default and not in its table."""

visibility("private")

def _bad_receipt_test_impl(ctx):
    chain = ctx.attr.chain[0]
    causes = chain[AnalysisFailureInfo].causes.to_list() if AnalysisFailureInfo in chain else []
    errors = "\n".join([cause.message for cause in causes])
    return [AnalysisTestResultInfo(
        success = ctx.attr.message in errors,
        message = "expected the error: {}\ngot: {}".format(ctx.attr.message, errors or "none"),
    )]

bad_receipt_test = rule(
    implementation = _bad_receipt_test_impl,
    attrs = {
        "chain": attr.label(cfg = analysis_test_transition(settings = {
            "//aiter:kernels.backends": "0",
            "//command_line_option:allow_analysis_failures": "True",
        })),
        "message": attr.string(doc = "What the error must contain."),
    },
    analysis_test = True,
)
