// mlir-opt prints large constants as hex bytes, and packs i1 eight to a byte.
// RUN: graph-opt %s | graph-check %s

func.func @main() {
  // CHECK: dense<[1.0, -2.0]>
  %0 = "graph.constant"() {value = dense<"0x0000803F000000C0"> : tensor<2xf32>} : () -> tensor<2xf32>
  // CHECK: dense<7>
  %1 = "graph.constant"() {value = dense<"0x0700"> : tensor<5xi16>} : () -> tensor<5xi16>
  // CHECK: dense<[true, false, true, false, false, false, false, false, true]>
  %2 = "graph.constant"() {value = dense<"0x0501"> : tensor<9xi1>} : () -> tensor<9xi1>
  return
}
