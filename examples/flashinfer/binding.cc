// FlashInfer's batch decode for Python, without torch.
#include <cmath>
#include <map>

#include "flashinfer/batch_decode.dispatch.h"
#include "tensors/tensors.h"

namespace {

using tvm::ffi::Array;
using tvm::ffi::TensorView;

const std::map<std::string, std::string> kAxisValues = {
    {"bfloat16", "bf16"}, {"float16", "f16"}, {"float8_e4m3fn", "e4m3"}, {"float8_e5m2", "e5m2"}};

struct PageTable {
  std::vector<int32_t> starts = {0}, ids, last_page_len;

  void add(const Array<int64_t>& pages, int64_t length, int64_t page_count, int64_t page_size) {
    const int64_t room = pages.size() * page_size;
    if (length < 1 || length > room) {
      TVM_FFI_THROW(ValueError) << "sequence " << last_page_len.size() << " has the length "
                                << length << "; expected 1 to the " << room << " of its pages";
    }
    for (int64_t i = 0; i * page_size < length; ++i) {
      if (pages[i] < 0 || pages[i] >= page_count) {
        TVM_FFI_THROW(ValueError) << "sequence " << last_page_len.size() << " has the page "
                                  << pages[i] << "; expected 0 to " << page_count - 1;
      }
      ids.push_back(pages[i]);
    }
    starts.push_back(ids.size());
    last_page_len.push_back((length - 1) % page_size + 1);
  }
};

// q and out are (batch, heads, head_dim), and k and v (pages, page_size, kv_heads, head_dim).
// Sequence b has lengths[b] keys, in the pages that pages[b] lists. A window_left of -1 means no
// window, and a soft_cap of 0 no cap.
void decode(TensorView q, TensorView k, TensorView v, Array<Array<int64_t>> pages,
            Array<int64_t> lengths, TensorView out, int window_left, double soft_cap) {
  using tensors::kAny;
  const tensors::OnDevice device(q);
  const std::string dtype = tensors::dtype_among("q", q, {"float16", "bfloat16"});
  const std::string kv_dtype =
      tensors::dtype_among("k", k, {dtype, "float8_e4m3fn", "float8_e5m2"});
  device.check("q", q, dtype, {kAny, kAny, kAny});
  const int64_t batch = q.size(0), heads = q.size(1), head_dim = q.size(2);
  device.check("k", k, kv_dtype, {kAny, kAny, kAny, head_dim});
  const int64_t page_count = k.size(0), page_size = k.size(1), kv_heads = k.size(2);
  device.check("v", v, kv_dtype, {page_count, page_size, kv_heads, head_dim});
  device.check("out", out, dtype, {batch, heads, head_dim});
  tensors::check_groups(heads, kv_heads);
  const std::vector<int64_t> groups = {1, 2, 3, 4, 6, 8, 16};
  if (!std::count(groups.begin(), groups.end(), heads / kv_heads)) {
    TVM_FFI_THROW(ValueError) << "q has " << heads / kv_heads << " heads for each of k's; "
                              << "the valid choices are: " << tensors::joined(groups);
  }
  if (int64_t(pages.size()) != batch || int64_t(lengths.size()) != batch) {
    TVM_FFI_THROW(ValueError) << "pages and lengths have " << pages.size() << " and "
                              << lengths.size() << " entries; expected q's " << batch;
  }
  if (window_left < -1 || !(soft_cap >= 0)) {
    TVM_FFI_THROW(ValueError) << "window_left and soft_cap are " << window_left << " and "
                              << soft_cap << "; expected at least -1 and 0";
  }
  PageTable table;
  for (int64_t b = 0; b < batch; ++b) table.add(pages[b], lengths[b], page_count, page_size);

  DecodeCall call{};
  call.batch = batch;
  call.heads = heads;
  call.kv_heads = kv_heads;
  call.page_size = page_size;
  call.q = q.data_ptr();
  call.k_pages = k.data_ptr();
  call.v_pages = v.data_ptr();
  call.out = out.data_ptr();
  call.page_starts = table.starts.data();
  call.page_ids = table.ids.data();
  call.last_page_len = table.last_page_len.data();
  call.scale = 1 / std::sqrt(head_dim);
  call.soft_cap = soft_cap;
  call.window_left = window_left;

  const auto kernel = batch_decode::get({.dtype = kAxisValues.at(dtype),
                                         .head_dim = head_dim,
                                         .kv_dtype = kAxisValues.at(kv_dtype),
                                         .posenc = "none",
                                         .sliding_window = window_left >= 0,
                                         .soft_cap = soft_cap > 0});
  tensors::check_cuda(kernel(call, device.stream()));
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(decode, decode);
