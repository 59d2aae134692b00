// Two options of mlir-opt print what graph-opt does not read. Each is one error for a whole file.
// RUN: graph-opt %s --split-input-file --verify-diagnostics

"builtin.module"() ({ // expected-error {{modules and functions must be in MLIR's usual form}}
  "func.func"() <{function_type = (tensor<f32>) -> tensor<f32>, sym_name = "f"}> ({
  ^bb0(%arg0: tensor<f32>):
    "func.return"(%arg0) : (tensor<f32>) -> ()
  }) : () -> ()
}) : () -> ()

// -----

#loc2 = loc("a.mlir":1:62) // expected-error {{locations are not read}}
module {
  func.func @f(%arg0: tensor<f32> loc("a.mlir":1:62)) -> tensor<f32> {
    %0 = "graph.relu"(%arg0) : (tensor<f32>) -> tensor<f32> loc(#loc3)
    return %0 : tensor<f32> loc(fused[#loc2, #loc3])
  } loc(#loc3)
} loc(unknown)
#loc3 = loc("a.mlir":1:118)
