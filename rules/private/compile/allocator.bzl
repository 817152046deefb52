"""What makes a compiler's memory faster."""

visibility("private")

# A compiler chases pointers through a large heap. This has glibc 2.35 or later ask for huge pages
# for it, which saves up to a tenth of a long compile. Other C libraries ignore it.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
