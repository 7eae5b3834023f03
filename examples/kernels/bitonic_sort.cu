// Sorts each row in place, with a thread and a T of dynamic shared memory for each item. A row's
// length is a power of two.
template <class T>
__global__ void bitonic_sort(T* x) {
  extern __shared__ __align__(16) unsigned char memory[];
  T* items = reinterpret_cast<T*>(memory);
  unsigned i = threadIdx.x;
  items[i] = x[blockIdx.x * blockDim.x + i];
  __syncthreads();
  for (unsigned run = 2; run <= blockDim.x; run *= 2) {
    for (unsigned step = run / 2; step > 0; step /= 2) {
      unsigned other = i ^ step;
      if (other > i && (items[i] > items[other]) == ((i & run) == 0)) {
        T ours = items[i];
        items[i] = items[other];
        items[other] = ours;
      }
      __syncthreads();
    }
  }
  x[blockIdx.x * blockDim.x + i] = items[i];
}
