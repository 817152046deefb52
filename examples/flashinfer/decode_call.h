#pragma once

#include <cstdint>

// One query for each sequence of a batch, over a paged cache. All arrays are contiguous.
struct DecodeCall {
  int batch, heads, kv_heads, page_size;

  // On the GPU.
  void* q;              // (batch, heads, head_dim)
  void* k_pages;        // (pages, page_size, kv_heads, head_dim)
  void* v_pages;        // The same.
  void* out;            // As q.
  float* alibi_slopes;  // (heads), for posenc=alibi.

  // On the host.
  int32_t* page_starts;    // (batch + 1): where each sequence's part of `page_ids` starts.
  int32_t* page_ids;       // (page_starts[batch])
  int32_t* last_page_len;  // (batch), each from 1 to page_size.

  float scale;
  float soft_cap = 0;      // For soft_cap=true.
  int window_left = -1;    // For sliding_window=true: how many earlier keys a query sees.
  float rope_theta = 1e4;  // For posenc=rope.
};
