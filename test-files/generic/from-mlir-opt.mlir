// A program as mlir-opt 22 prints it.
// RUN: graph-opt %s | graph-check %s

module {
  func.func private @double(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
    %0 = "graph.scale"(%arg0) {factor = 2.000000e+00 : f64} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    return %0 : tensor<2x2xf32>
  }
  func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32> {graph.variable}) -> (tensor<2x2xf32>, tensor<10x2x2xf32>) {
    %0 = "graph.constant"() {value = dense<10> : tensor<i64>} : () -> tensor<i64>
    %1 = "graph.transpose"(%arg0) {ipu = 0 : i64, perm = [1, 0], stage = 0 : i64, view} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %2:2 = "graph.loop"(%0, %1) ({
    ^bb0(%arg2: tensor<i64>, %arg3: tensor<2x2xf32>):
      %4 = "graph.matmul"(%arg3, %arg1) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      "graph.yield"(%4, %4) {segments = array<i32: 1, 1, 0>} : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
    }) {segments = array<i32: 1, 0, 1, 0>} : (tensor<i64>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<10x2x2xf32>)
    %3 = "graph.call"(%2#0) {callee = @double} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    return %3, %2#1 : tensor<2x2xf32>, tensor<10x2x2xf32>
  }
}

// CHECK-LABEL: func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32> {variable})
// CHECK:      %1 = transpose(%arg0) {perm = [1, 0], view, ipu = 0, stage = 0}
// CHECK-NEXT: %2, %2_1 = loop %arg2 to %0 carry(%arg3 = %1) {
// CHECK-NEXT:   %4 = matmul(%arg3, %arg1)
// CHECK-NEXT:   yield %4 scan(%4)
// CHECK-NEXT: } : tensor<2x2xf32>, tensor<10x2x2xf32>
// CHECK-NEXT: %3 = call @double(%2)
// CHECK-NEXT: return %3, %2_1
