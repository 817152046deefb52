"""The providers, with those of the real ones' fields that are in use."""

CudaInfo = provider("What device linking needs of a library.", fields = ["dlink_rdc_objects", "dlink_rdc_pic_objects"])

CudaToolkitInfo = provider("The toolkit.", fields = ["fatbinary", "path", "version_major", "version_minor"])
