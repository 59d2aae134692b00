// What mlir-opt 22 prints with `--mlir-print-op-generic --mlir-print-debuginfo`.
// RUN: graph-opt %s --verify-roundtrip --mlir-print-debuginfo | graph-check %s --match-full-lines
// RUN: graph-opt %s | not grep loc

// CHECK:      module @net attributes {replicas = 2} {
// CHECK-NEXT:   func private @"a b"(%arg2: tensor<2xf32> loc("arg")) -> (tensor<2xf32>) attributes {my.x = 1} {
// CHECK-NEXT:     return %arg2 loc(unknown)
// CHECK-NEXT:   } loc(fused<"meta">["a.py":1:2 to 3:4, "b"])
// CHECK-NEXT:   func @main(%arg0: tensor<2xf32> {variable} loc("in.mlir":9:17), %arg1: tensor<2xf32> loc("arg")) -> (tensor<2xf32> {name = "r"}) {
// CHECK-NEXT:     %0 = softmax(%arg0) {axis = 0, ipu = 1} : tensor<2xf32> loc(callsite("f"("a.py":1:1) at "a.py":1:2 to 3:4))
// CHECK-NEXT:     %1 = call @"a b"(%0) {ipu = 1} : tensor<2xf32> loc("a.py":1:2 to :7)
// CHECK-NEXT:     %2 = constant dense<[1.0, 2.0]> : tensor<2xf32> loc("b")
// CHECK-NEXT:     %3 = constant dense<[true, false, true]> : tensor<3xi1> loc("b")
// CHECK-NEXT:     return %1 loc(unknown)
// CHECK-NEXT:   } loc("b")
// CHECK-NEXT: } loc("in.mlir":7:1)
#loc3 = loc("arg")
"builtin.module"() <{sym_name = "net"}> ({
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<2xf32>, sym_name = "a b", sym_visibility = "private"}> ({
  ^bb0(%arg2: tensor<2xf32> loc("arg")):
    "func.return"(%arg2) : (tensor<2xf32>) -> () loc(#loc4)
  }) {my.x = 1 : i64} : () -> () loc(#loc21)
  "func.func"() <{arg_attrs = [{graph.variable}, {}], function_type = (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>, res_attrs = [{graph.name = "r"}], sym_name = "main"}> ({
  ^bb0(%arg0: tensor<2xf32> loc("in.mlir":9:17), %arg1: tensor<2xf32> loc(#loc3)):
    %0 = "graph.softmax"(%arg0) <{axis = 0 : i64}> {ipu = 1 : i64} : (tensor<2xf32>) -> tensor<2xf32> loc(#loc23)
    %1 = "func.call"(%0) <{callee = @"a b"}> {ipu = 1 : i64} : (tensor<2xf32>) -> tensor<2xf32> loc(#loc14)
    %2 = "graph.constant"() {value = dense_resource<blob> : tensor<2xf32>} : () -> tensor<2xf32> loc(#loc2)
    %3 = "graph.constant"() {value = dense_resource<"b//b"> : tensor<3xi1>} : () -> tensor<3xi1> loc(#loc2)
    "func.return"(%1) : (tensor<2xf32>) -> () loc(#loc4)
  }) : () -> () loc(#loc2)
}) {graph.replicas = 2 : i64} : () -> () loc(#loc)
#loc = loc("in.mlir":7:1)
#loc1 = loc("a.py":1:2 to 3:4)
#loc2 = loc("b")
#loc4 = loc(unknown)
#loc12 = loc("a.py":1:1)
#loc14 = loc("a.py":1:2 to :7)
#loc21 = loc(fused<"meta">[#loc1, #loc2])
#loc22 = loc("f"(#loc12))
#loc23 = loc(callsite(#loc22 at #loc1))

{-#
  dialect_resources: {
    builtin: {
      blob: "0x040000000000803F00000040",
      "b//b": "0x01000000010001"
    }
  },
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(cse) #-}",
      disable_threading: false
    }
  }
#-}

// A file that replaces itself keeps its form, its comments and its locations.
// RUN: cp %s own.mlir && graph-opt own.mlir -o own.mlir
// RUN: grep -q '"graph.softmax".* loc(callsite' own.mlir
// RUN: grep '^//' %s > comments && grep -o '^ *//.*' own.mlir | diff -w comments -
// RUN: graph-opt own.mlir --mlir-print-debuginfo | graph-check %s --match-full-lines
