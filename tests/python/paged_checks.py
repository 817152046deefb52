"""Scatters sequences over pages, and compares paged attention with the reference."""

from functools import partial

from torch_checks import with_tensors
from torch_reference import assert_forward, bounds, int32, random_qkv, torch, varlen_attention

from flash_kernels import flash_attn_varlen_func, flash_attn_with_kvcache

FP8 = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}


class PagedCache:
    """Random keys and values in shuffled pages. Every slot that is not in use holds NaN."""

    def __init__(self, device, lengths, room=0, page_size=16, kv=None, **shape):
        self.device, self.page_size, self.shape = device, page_size, shape
        width = -(-(max(lengths) + room) // page_size) + 1
        pages = len(lengths) * width + 3
        self.table = torch.randperm(pages, device=device)[3:].view(len(lengths), width).int()
        _, *random = random_qkv(device, pages, 0, page_size, **shape)
        self.dtype, kv_heads = random[0].dtype, random[0].shape[2]
        # Powers of two, so that the reference can hold the same numbers in 16 bits.
        factors = 2.0 ** -(torch.arange(kv_heads, device=device) % 3)
        self.descales = {"k_descale": factors / 2, "v_descale": factors[-1:] * 4} if kv else {}
        is_latent = random[0].shape[-1] > 512
        if is_latent and kv:
            self.descales["v_descale"] = self.descales["k_descale"]

        unused = torch.ones(pages, page_size, dtype=torch.bool, device=device)
        unused[self.slots([0] * len(lengths), lengths)] = False
        self.caches = [
            (x / factor).masked_fill(unused[..., None, None], torch.nan).to(FP8.get(kv, x.dtype))
            for x, factor in zip(random, self.factors(), strict=True)
        ]
        if is_latent:
            self.caches[1] = self.caches[0][..., :512]

    def factors(self):
        return [x[:, None] for x in self.descales.values()] or [1, 1]

    def slots(self, starts, ends):
        """The pages, and the rows in them, of a range of each sequence."""
        rows = torch.arange(self.table.shape[1] * self.page_size, device=self.device)
        starts, ends = (int32(x, self.device)[:, None] for x in (starts, ends))
        sequences, rows = ((starts <= rows) & (rows < ends)).nonzero().T
        return self.table[sequences, rows // self.page_size].long(), rows % self.page_size

    def packed(self, lengths):
        slots = self.slots([0] * len(lengths), lengths)
        return [
            (cache.float()[slots] * factor).to(self.dtype)
            for cache, factor in zip(self.caches, self.factors(), strict=True)
        ]

    def assert_attended(self, out, lse, q, q_lengths, k_lengths, **options):
        """`out`, `lse` and `q` are packed."""
        reference = partial(varlen_attention, q_lengths=q_lengths, k_lengths=k_lengths, **options)
        assert_forward(out, lse, reference, [q, *self.packed(k_lengths)])

    def check_padded(self, queries, lengths, new=0, num_splits=0, **options):
        q, k, v = random_qkv(self.device, len(lengths), queries, new, **self.shape)
        options = with_tensors(options, len(lengths), q.shape[2], self.device)
        totals = [length + new for length in lengths]
        expected = [cache.float() for cache in self.caches]
        for cache, rows, factor in zip(expected, (k, v), self.factors(), strict=True):
            rounded = (rows.flatten(0, 1).float() / factor).to(self.caches[0].dtype)
            cache[self.slots(lengths, totals)] = rounded.float()

        out, lse = flash_attn_with_kvcache(
            q,
            *self.caches,
            *((k, v) if new else ()),
            cache_seqlens=int32(lengths, self.device),
            block_table=self.table,
            num_splits=num_splits,
            return_softmax_lse=True,
            **self.descales,
            **options,
        )

        actual = [cache.float() for cache in self.caches]
        torch.testing.assert_close(actual, expected, atol=0, rtol=0, equal_nan=True)
        packed = out.flatten(0, 1), lse.transpose(0, 1).flatten(1), q.flatten(0, 1)
        self.assert_attended(*packed, [queries] * len(lengths), totals, **options)

    def check_packed(self, q_lengths, k_lengths, **options):
        q = random_qkv(self.device, 1, sum(q_lengths), 0, **self.shape)[0][0]
        options = with_tensors(options, len(q_lengths), q.shape[1], self.device)
        out, lse, _ = flash_attn_varlen_func(
            q,
            *self.caches,
            *(int32(bounds(lengths), self.device) for lengths in (q_lengths, k_lengths)),
            max(q_lengths),
            max(k_lengths),
            block_table=self.table,
            return_attn_probs=True,
            **self.descales,
            **options,
        )
        self.assert_attended(out, lse, q, q_lengths, k_lengths, **options)
