// RUN: graph-opt %s --verify-diagnostics

func.func @main(%x: tensor<2xf32>, %c: tensor<i1>) {
  %0 = "graph.rleu"(%x) : (tensor<2xf32>) -> tensor<2xf32> // expected-error {{did you mean `relu`?}}
  %1 = "graph.relu"(%x) : (tensor<3xf32>) -> tensor<2xf32> // expected-error {{its type is written as tensor<3xf32>}}
  %2 = "graph.relu"(%x) : () -> tensor<2xf32> // expected-error {{this op has 1 operand, but 0 operand types}}
  %3 = "graph.relu"(%x) : (tensor<2xf32>) -> () // expected-error {{names results, but its type has none}}
  %4 = "graph.relu"(%x) ({}) : (tensor<2xf32>) -> tensor<2xf32> // expected-error {{`relu` takes no region, but has 1}}
  "graph.opaque"() {op = "x", after = array<i32: 0>} : () -> () // expected-error {{a 0 or a 1 for each}}
  "graph.loop"() ({}) : () -> () // expected-error {{a loop needs `segments`}}
  "graph.loop"() ({}) {segments = array<i32: 1, 0, 0, 0>} : () -> () // expected-error {{add up to the op's 0 operands}}
  "graph.loop"(%c, %c) ({}) {segments = array<i32: 0, 2, 0, 0>} : (tensor<i1>, tensor<i1>) -> () // expected-error {{at most one}}
  "graph.loop"() ({}) {segments = array<i32: 0, 0, 0, 0>, trips = -1} : () -> () // expected-error {{`trips` must be}}
  "graph.loop"() ({ // expected-error {{this loop's body has 0 arguments, but needs 1}}
    "graph.yield"() : () -> ()
  }) {segments = array<i32: 0, 0, 0, 0>, trips = 1} : () -> ()
  "graph.loop"() ({ // expected-error {{the body's `%i` is tensor<f32>, but the loop gives it tensor<i64>}}
  ^bb0(%i: tensor<f32>):
    "graph.yield"() {ipu = 1} : () -> () // expected-error {{`yield` takes no attributes}}
  }) {segments = array<i32: 0, 0, 0, 0>, trips = 1} : () -> ()
  "graph.if"(%c) ({ // expected-error {{the regions of an `if` take no arguments}}
  ^bb0(%a: tensor<f32> {variable}): // expected-error {{only a function's arguments take attributes}}
    "graph.yield"() : () -> () // expected-error {{`yield` must come last}}
    "graph.yield"() : () -> ()
  }) : (tensor<i1>) -> ()
  %5 = "graph.constant"() : () -> tensor<f32> // expected-error {{a constant holds either}}
  %6 = "graph.constant"() {value = dense<1> : tensor<i8>} : () -> tensor<f32> // expected-error {{the value is tensor<i8>}}
  %7 = "graph.constant"() {value = dense<"0x01"> : tensor<2xf32>} : () -> tensor<2xf32> // expected-error {{this is 1 byte}}
  %8:2 = "graph.opaque"() {op = "x"} : () -> (tensor<f32>, tensor<f32>)
  return %8#2 : tensor<f32> // expected-error {{`%8` names 2 values}}
}
