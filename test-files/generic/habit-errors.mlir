// RUN: graph-opt %s --split-input-file --verify-diagnostics --error-limit 0

!t = tensor<2xf32>
!t = tensor<3xf32>  // expected-error {{`!t` is defined twice}}
!e = f32
!bad = tensor<2xf33> // expected-error {{unknown element type}}
#axes = [0]
#here = loc("a")
#cycle = [#cycle]   // expected-error {{`#cycle` is not defined before this}}
#broken = [1, = 2]  // expected-error {{expected a value}}
func @f(%x: !t, %y: !bad) {
  neg(%x) : !u                        // expected-error {{`!u` is not defined before this}}
  neg(%x) : !e                        // expected-error {{`!e` is an element type, but a tensor type is expected}}
  neg(%x) : tensor<2x!t>              // expected-error {{`!t` is a tensor type, but an element type is expected}}
  neg(%x) {my.a = #axis}              // expected-error {{did you mean `#axes`?}}
  neg(%x) {my.a = #here}              // expected-error {{`#here` is a location, but an attribute is expected}}
  neg(%x) {my.a = #cycle, my.b = #broken}
  neg(%x) {my.a = tensor<f32>}        // expected-error {{a tensor type is not a value}}
  neg(%x) {my.a = 200 : si8}          // expected-error {{out of range for i8}}
  neg(%x) {my.a = -129 : i8}          // expected-error {{out of range for i8}}
  neg(%x) <{ipu = 0}> {ipu = 1}       // expected-error {{`ipu` is given twice}}
  softmax(%x) <{axis = 3}> {ipu = 1}  // expected-error {{axis 3 is out of range}}
  neg(%x) : (tensor<3xf32>) -> !t     // expected-error {{its type is written as tensor<3xf32>}}
  neg(%x) : (!t) -> tensor<3xf32>     // expected-error {{tensor<3xf32>}}
  neg(%x) : () -> !t                  // expected-error {{has 1 operand, but 0 operand types}}
  %a = neg(%x) : (!t) -> ()           // expected-error {{names results, but its type has none}}
  #inner = 1                          // expected-error {{outside any module or function}}
  return
}

// -----

#number = 1
#early = loc("a"(#late))  // expected-error {{`#late` is not defined before this}}
func @locations(%x: tensor<f32>) {
  loc("a")                            // expected-error {{a location goes after its op}}
  neg(%x) loc("a") loc("b")           // expected-error {{has a location already}}
  neg(%x) loc(#nowhere)               // expected-error {{`#nowhere` is not defined}}
  neg(%x) loc(#number)                // expected-error {{is an attribute, but a location is expected}}
  neg(%x) loc("a":-1:2)               // expected-error {{a line or a column must be}}
  neg(%x) loc(callsite("a" in "b"))   // expected-error {{expected `at`, found `in`}}
  neg(%x) loc(fuse["a"])              // expected-error {{expected `fused`}}
  neg(%x) loc(3)                      // expected-error {{expected a location such as}}
  neg(%x) loc(#late)
  return
}
#late = loc("b")

// -----

func @resources() {
  constant dense_resource<absent> : tensor<f32>      // expected-error {{the file has no resource `absent`}}
  constant dense_resource<__elided__> : tensor<f32>  // expected-error {{were left out}}
  constant dense_resource<w> : tensor<2xf32>         // expected-error {{`w` has 4 bytes of elements, but tensor<2xf32> takes 8}}
  constant dense_resource<odd> : tensor<f32>
  return
}
{-# dialect_resources: { builtin: {
  w: "0x040000000000803F",
  odd: "0x0" // expected-error {{pairs of hex digits}}
} } #-}

// -----

func @f() { constant dense_resource<w> : tensor<f32> return }
{-# dialect_resources: { builtin: { w "0x" } } #-} // expected-error {{expected `:`}}

// -----

"builtin.module"() <{other = 1}> ({ // expected-error {{only property is `sym_name`}}
  "func.func"() <{sym_name = "a", sym_visibility = "hidden"}> ({ // expected-error {{needs the property `function_type`}} expected-error {{"private" or "public"}}
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{sym_name = "b", function_type = (tensor<f32>) -> (), arg_attrs = [{}, {}], inline = "no"}> ({ // expected-error {{has 1 argument, but `arg_attrs` has 2}} expected-error {{no property `inline`}}
  ^bb0(%x: tensor<f16>): // expected-error {{but `function_type` says tensor<f32>}}
    %y = "graph.relu"(%x %x) : (tensor<f16>) -> tensor<f16> // expected-error {{missing `,`}} expected-error {{has 2 operands}} expected-error {{takes 1 operand}}
    %z = "graph.relu"(%x) : -> tensor<f16> // expected-error {{expected `(`}}
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

// -----

func @f() { return }
// expected-error @+1 {{this `{-#` is never closed}}
{-# dialect_resources: {}
