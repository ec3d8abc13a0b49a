// Loads a code object from waveproof through HIP, and runs saxpy on a real card.
// NOT RUN: this project has had no GPU, and its tests do not build this file.
//
//   waveproof compile saxpy.ll --mcpu gfx1100 --verify -o saxpy.hsaco
//   cc -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include run_on_gpu.c -L/opt/rocm/lib -lamdhip64
//   ./a.out saxpy.hsaco

#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1024, GROUP_SIZE = 64 };

static void must(hipError_t status) {
  if (status != hipSuccess) {
    fprintf(stderr, "HIP: %s\n", hipGetErrorString(status));
    exit(1);
  }
}

static void *to_device(const void *data, size_t size) {
  void *buffer;
  must(hipMalloc(&buffer, size));
  must(hipMemcpy(buffer, data, size, hipMemcpyHostToDevice));
  return buffer;
}

int main(int argc, char **argv) {
  hipModule_t module;
  hipFunction_t saxpy;
  must(hipModuleLoad(&module, argc > 1 ? argv[1] : "saxpy.hsaco"));
  must(hipModuleGetFunction(&saxpy, module, "saxpy"));

  float a = 2, x[COUNT], y[COUNT];
  int n = COUNT, wrong = 0;
  for (int i = 0; i < n; i++) {
    x[i] = i;
    y[i] = 1;
  }
  void *device_x = to_device(x, sizeof x), *device_y = to_device(y, sizeof y);
  void *arguments[] = {&a, &device_x, &device_y, &n};
  must(hipModuleLaunchKernel(saxpy, n / GROUP_SIZE, 1, 1, GROUP_SIZE, 1, 1, 0, 0, arguments, 0));
  must(hipMemcpy(y, device_y, sizeof y, hipMemcpyDeviceToHost));

  for (int i = 0; i < n; i++)
    wrong += y[i] != 2 * i + 1;
  printf("%d of %d wrong\n", wrong, n);
  return wrong != 0;
}
