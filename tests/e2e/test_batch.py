"""Several points in one translation unit."""

from samples import ask, declare, points


def test_a_batch_changes_only_with_its_own_points(package):
    def build(dtypes, widths):
        declare(package, points=points(dtypes, widths), batch=["width"])
        return package.build(":probe").kernels

    assert build(["fp16", "bf16"], [64, 128]) == ["k_bf16", "k_fp16"]
    assert ask(package, "fp16 64", "fp16 128", "bf16 64") == ["fp16 64", "fp16 128", "bf16 64"]
    assert build(["e4m3", "fp16", "bf16"], [128, 64]) == ["k_e4m3"]
    assert build(["fp16"], [64, 128, 256]) == ["k_fp16"]
    assert package.build(":probe", "--//.:k.select=width=64").kernels == []
    assert "has no kernel" in ask(package, "fp16 128")[0]


def test_axes_that_do_not_reach_the_source_share_an_object(package):
    declare(
        package,
        template='const char* {{ symbol }}() { return "{{ dtype }}"; }',
        name_only=["width"],
    )
    assert package.build(":probe").kernels == ["k_bf16", "k_fp16"]
    assert ask(package, "fp16 64", "fp16 128", "bf16 64") == ["fp16", "fp16", "bf16"]
    sources = package.sources("k")
    assert len(sources) == 4
    assert sources["k_fp16_width64.cc"] == sources["k_fp16_width128.cc"]


def test_a_template_cannot_use_such_an_axis(package):
    declare(package, name_only=["width"])
    assert "k.j2:1: unknown variable 'width'; the valid choices are: dtype, symbol" in (
        package.error(":k")
    )


def test_kernels_and_types_go_into_each_points_own_namespace(package):
    template = """\
        namespace {{ symbol }}_own {
        static __global__ void fill(int* x) { *x = {{ width }}; }
        struct Traits { static constexpr int kTile = {{ width }}; };
        const char* {{ symbol }}() {
          static const std::string text = std::to_string(std::min(Traits::kTile, 999));
          if (text.empty()) fill<<<1, 1>>>(nullptr);
          return text.c_str();
        }
        }
        """
    settings = {"language": "cuda", "batch": ["width"], "copts": ["-include", "string"]}
    bare = "\n".join(template.splitlines()[1:-2])
    declare(package, template=bare, points=points(["fp16"]), **settings)
    assert "k.j2:1: the point (dtype=fp16 width=64) cannot be batched" in package.error(":k")
    declare(package, template=template, points=points(["fp16"]), **settings)
    assert package.build(":probe").kernels == ["k_fp16"]
    assert ask(package, "fp16 64", "fp16 128") == ["64", "128"]
