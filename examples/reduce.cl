// Adds up `values`: each group of 64 in local memory, and then the groups with an atomic.
kernel void reduce(global const int *values, global int *total) {
  local int partial[64];
  uint item = get_local_id(0);
  partial[item] = values[get_global_id(0)];
  for (uint stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < stride)
      partial[item] += partial[item + stride];
  }
  if (item == 0)
    atomic_add(total, partial[0]);
}
