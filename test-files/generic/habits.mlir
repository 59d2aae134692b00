// RUN: graph-opt %s --split-input-file --verify-roundtrip | graph-check %s

!e = f16
!t = tensor<2x!e>
!same = !t
#axes = [0]
#nested = [#axes, 2]
#ones = dense<1.0> : !t
// CHECK-LABEL: func @aliases(%x: tensor<2xf16>) -> (tensor<2xf16>)
func.func @aliases(%x: !t) -> !same {
  // CHECK-NEXT: reduce_sum(%x) {axes = [0], my.a = {{\[\[}}0], 2], my.b = 0.5} : tensor<f16>
  %a = reduce_sum(%x) {axes = #axes, my.a = #nested, my.b = 0.5 : !e}
  // CHECK-NEXT: constant dense<1.0> : tensor<2xf16>
  %b = constant #ones
  // CHECK-NEXT: cast(%b) {dtype = f16}
  %c = cast(%b) {dtype = !e} : !t
  return %c : !t
}

// -----

// Each part has aliases and resources of its own.
!t = tensor<2xf32>
func private @pair(%x: !t) { return %x, %x }
// CHECK-LABEL: func @signatures
func @signatures(%x: !t, %c: tensor<i1>) {
  // CHECK-NEXT: %a = add(%x, %x) : tensor<2xf32>
  %a = add(%x, %x) : (!t, !t) -> !t
  // CHECK-NEXT: call @pair(%a) {ipu = 0} : tensor<2xf32>, tensor<2xf32>
  %b:2 = func.call @pair(%a) {ipu = 0} : (!t) -> (!t, !t)
  // CHECK-NEXT: host_store(%a) {stream = "s", ipu = 1} after(%a){{$}}
  host_store(%a) <{stream = "s"}> {ipu = 1} after(%a) : (!t) -> ()
  // CHECK-NEXT: constant dense<[1.0, 2.0]> : tensor<2xf32>
  %w = constant dense_resource<w> : () -> !t
  %d = if %c { yield %a } else { yield %w } : (tensor<i1>) -> !t
  return %d
}
{-# dialect_resources: { builtin: { w: "0x100000000000803F00000040" } } #-}

// -----

// CHECK-LABEL: func @signless
func @signless() {
  // CHECK-NEXT: constant dense<[-1, -128, 127]> : tensor<3xi8>
  %a = constant dense<[255, 128, 127]> : tensor<3xi8>
  // CHECK-NEXT: {my.a = -1, my.b = -1, my.c = true, my.d = [-56], my.e = 3, my.f = -3, my.g = 255}
  %b = neg(%a) {my.a = 255 : i8, my.b = 18446744073709551615 : i64, my.c = -1 : i1,
                my.d = array<i8: 200>, my.e = 3 : index, my.f = -3 : si64, my.g = 255 : ui8}
  // CHECK-NEXT: {my.a = [true, false], my.b = [1.5], my.loc = "func.func"}
  %c = neg(%a) {my.a = array<i1: true, false>, my.b = array<f32: 1.500000e+00>, my.loc = "func.func"}
  return
}

// -----

// CHECK: // -----
// CHECK-NOT: module
"builtin.module"() ({
^bb0:
}) : () -> ()
