// Empty on purpose. FlashInfer includes CUTLASS's header of this name and uses nothing in it, and
// the real one needs cuRAND.
