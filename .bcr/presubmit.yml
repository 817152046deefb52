# The registry's machines have no CUDA toolkit, so this runs the example that is plain C++.
bcr_test_module:
  module_path: examples
  matrix:
    platform: [ubuntu2204]
    bazel: [7.x, 8.x, 9.x]
  tasks:
    run_tests:
      name: Generate, compile and dispatch a chain of back ends
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_targets: ["//aiter:fallback_test"]
