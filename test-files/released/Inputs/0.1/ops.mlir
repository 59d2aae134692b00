module attributes {graph.replicas = 2} {
  func.func @"1st"(%_1x: tensor<2xf32> {graph.ipu = 1, graph.variable}) -> (tensor<2xf32> {graph.name = "y"}) {
    %c = "graph.constant"() {value = dense<[0x7F800000, 1.0e-8]> : tensor<2xf32>} : () -> tensor<2xf32>
    %w = "graph.constant"() {file = "w.bin", offset = 8} : () -> tensor<2xf32>
    %s = "graph.scale"(%c, %c, %w) {factor = 0xFFF0000000000000 : f64, after = array<i32: 0, 1>} : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    "graph.opaque"(%s, %w) {graph.after = [1], op = "x", after = array<i32: 0>} : (tensor<2xf32>, tensor<2xf32>) -> ()
    "graph.loop"() ({
    ^bb0(%i: tensor<i64>):
      "graph.yield"() {segments = array<i32: 0, 0, 0>} : () -> ()
    }) {segments = array<i32: 0, 0, 0, 0>, trips = dense<18446744073709551615> : tensor<ui64>} : () -> ()
    "func.return"(%_1x) : (tensor<2xf32>) -> ()
  }
}
// -----
module {
  func.func @main(%x: tensor<4x5xf32>, %k: tensor<4x5xui8>, %at: tensor<1xui8>) -> (tensor<8xui8>, tensor<8xi32>, tensor<8xui64>, tensor<4xui8>, tensor<4x5xi1>, tensor<4x5xf32>, tensor<3x3xf32>, tensor<4x5xf32>, tensor<4x1xf32>, tensor<4x5xf32>, tensor<5xui8>, tensor<i32>, tensor<1x1x2x3xf32>, tensor<1x1x3x4xf32>, tensor<1x1x2x3xf32>) {
    %odd = "graph.constant"() {value = dense<[0x7FC00000, 0x7F800000, 0xFF800000, -1.5, 255.9, 3000000000.0, -3000000000.0, 1.0e19]> : tensor<8xf32>} : () -> tensor<8xf32>
    %bytes = "graph.cast"(%odd) {dtype = ui8} : (tensor<8xf32>) -> tensor<8xui8>
    %words = "graph.cast"(%odd) {dtype = i32} : (tensor<8xf32>) -> tensor<8xi32>
    %longs = "graph.cast"(%odd) {dtype = ui64} : (tensor<8xf32>) -> tensor<8xui64>
    %wrapped = "graph.neg"(%k) : (tensor<4x5xui8>) -> tensor<4x5xui8>
    %sums = "graph.reduce_sum"(%wrapped) {axes = [1]} : (tensor<4x5xui8>) -> tensor<4xui8>
    %scaled = "graph.scale"(%k) {factor = 100.0 : f64} : (tensor<4x5xui8>) -> tensor<4x5xui8>
    %is_less = "graph.less"(%k, %scaled) : (tensor<4x5xui8>, tensor<4x5xui8>) -> tensor<4x5xi1>
    %any = "graph.reduce_max"(%is_less) {axes = [0], keepdims} : (tensor<4x5xi1>) -> tensor<1x5xi1>
    %either = "graph.select"(%any, %is_less, %any) : (tensor<1x5xi1>, tensor<4x5xi1>, tensor<1x5xi1>) -> tensor<4x5xi1>
    %brain = "graph.cast"(%x) {dtype = bf16} : (tensor<4x5xf32>) -> tensor<4x5xbf16>
    %squares = "graph.mul"(%brain, %brain) : (tensor<4x5xbf16>, tensor<4x5xbf16>) -> tensor<4x5xbf16>
    %wide = "graph.cast"(%squares) {dtype = f32} : (tensor<4x5xbf16>) -> tensor<4x5xf32>
    %back = "graph.reverse"(%x) {axes = [1]} : (tensor<4x5xf32>) -> tensor<4x5xf32>
    %some = "graph.slice"(%back) {ends = [9, 9], starts = [1, -4], steps = [2, 3]} : (tensor<4x5xf32>) -> tensor<2x2xf32>
    %padded = "graph.pad"(%some) {high = [0, 2], low = [1, -1], value = 0.1 : f64} : (tensor<2x2xf32>) -> tensor<3x3xf32>
    %row = "graph.dynamic_slice"(%x, %at) {axis = 0, size = 1} : (tensor<4x5xf32>, tensor<1xui8>) -> tensor<1x5xf32>
    %minus = "graph.neg"(%row) : (tensor<1x5xf32>) -> tensor<1x5xf32>
    %updated = "graph.dynamic_update"(%x, %at, %minus) {axis = 0} : (tensor<4x5xf32>, tensor<1xui8>, tensor<1x5xf32>) -> tensor<4x5xf32>
    %picked = "graph.gather"(%x, %at) {axis = 1} : (tensor<4x5xf32>, tensor<1xui8>) -> tensor<4x1xf32>
    %all = "graph.reduce_sum"(%x) {axes = []} : (tensor<4x5xf32>) -> tensor<4x5xf32>
    %nothing = "graph.slice"(%k) {ends = [0, 5], starts = [0, 0]} : (tensor<4x5xui8>) -> tensor<0x5xui8>
    %shaped = "graph.reshape"(%nothing) {shape = [5, 0]} : (tensor<0x5xui8>) -> tensor<5x0xui8>
    %lowest = "graph.reduce_max"(%shaped) {axes = [1]} : (tensor<5x0xui8>) -> tensor<5xui8>
    %ones = "graph.constant"() {value = dense<1> : tensor<40x40xi32>} : () -> tensor<40x40xi32>
    %count = "graph.reduce_sum"(%ones) : (tensor<40x40xi32>) -> tensor<i32>
    %image = "graph.reshape"(%x) {shape = [1, 1, 4, 5]} : (tensor<4x5xf32>) -> tensor<1x1x4x5xf32>
    %ceil = "graph.max_pool"(%image) {ceil, high = [1, 0], strides = [2, 2], window = [2, 2]} : (tensor<1x1x4x5xf32>) -> tensor<1x1x2x3xf32>
    %far = "graph.max_pool"(%image) {dilations = [3, 1], low = [2, 0], window = [2, 2]} : (tensor<1x1x4x5xf32>) -> tensor<1x1x3x4xf32>
    %mean = "graph.average_pool"(%image) {ceil, count_padding, low = [1, 0], strides = [2, 2], window = [3, 2]} : (tensor<1x1x4x5xf32>) -> tensor<1x1x2x3xf32>
    "func.return"(%bytes, %words, %longs, %sums, %either, %wide, %padded, %updated, %picked, %all, %lowest, %count, %ceil, %far, %mean) : (tensor<8xui8>, tensor<8xi32>, tensor<8xui64>, tensor<4xui8>, tensor<4x5xi1>, tensor<4x5xf32>, tensor<3x3xf32>, tensor<4x5xf32>, tensor<4x1xf32>, tensor<4x5xf32>, tensor<5xui8>, tensor<i32>, tensor<1x1x2x3xf32>, tensor<1x1x3x4xf32>, tensor<1x1x2x3xf32>) -> ()
  }
}
// -----
module attributes {graph.replicas = 4} {
  func.func @main(%x: tensor<2xi32>) -> (tensor<i32>, tensor<2xi32>, tensor<4xi32>, tensor<1xi32>, tensor<2xi32>) {
    %id = "graph.replica_id"() : () -> tensor<i32>
    %own = "graph.add"(%x, %id) : (tensor<2xi32>, tensor<i32>) -> tensor<2xi32>
    %sum = "graph.all_reduce"(%own) : (tensor<2xi32>) -> tensor<2xi32>
    %pair = "graph.all_gather"(%own) {group_size = 2} : (tensor<2xi32>) -> tensor<4xi32>
    %share = "graph.reduce_scatter"(%own) {group_size = 2} : (tensor<2xi32>) -> tensor<1xi32>
    %over = "graph.all_reduce"(%own) {group_size = 2, inplace = 0} : (tensor<2xi32>) -> tensor<2xi32>
    "func.return"(%id, %sum, %pair, %share, %own) : (tensor<i32>, tensor<2xi32>, tensor<4xi32>, tensor<1xi32>, tensor<2xi32>) -> ()
  }
  func.func @equal(%in: tensor<1xf32>, %all: tensor<1xf32> {graph.broadcast}, %w: tensor<1xf32> {graph.variable}, %own: tensor<1xf32> {graph.per_replica, graph.variable}, %rate: tensor<1xf32> {graph.optimizer}) -> (tensor<5xi1>) {
    %each = "graph.concat"(%in, %all, %w, %own, %rate) {axis = 0} : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<5xf32>
    %sum = "graph.all_reduce"(%each) {group_size = 2} : (tensor<5xf32>) -> tensor<5xf32>
    %twice = "graph.add"(%each, %each) : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
    %same = "graph.equal"(%sum, %twice) : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xi1>
    "func.return"(%same) : (tensor<5xi1>) -> ()
  }
}
// -----
module {
  func.func @main() -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xi1>, tensor<4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<2x4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<2x4xf32>) {
    %x = "graph.constant"() {value = dense<[-2.5, -0.0, 0.5, 3.0]> : tensor<4xf32>} : () -> tensor<4xf32>
    %p = "graph.constant"() {value = dense<[0.0, 0.25, 2.0, 0x7F800000]> : tensor<4xf32>} : () -> tensor<4xf32>
    %q = "graph.constant"() {value = dense<[1.5, 0.25, 2.0, -8.0]> : tensor<4xf32>} : () -> tensor<4xf32>
    %nans = "graph.constant"() {value = dense<[0x7FC00000, 1.0, -1.0, 0x7FC00000]> : tensor<4xf32>} : () -> tensor<4xf32>
    %col = "graph.constant"() {value = dense<[[1.0], [-2.0]]> : tensor<2x1xf32>} : () -> tensor<2x1xf32>
    %b = "graph.constant"() {value = dense<[true, true, false, false]> : tensor<4xi1>} : () -> tensor<4xi1>
    %c = "graph.constant"() {value = dense<[true, false, true, false]> : tensor<4xi1>} : () -> tensor<4xi1>
    %0 = "graph.identity"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %1 = "graph.neg"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "graph.abs"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "graph.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %4 = "graph.log"(%p) : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "graph.sqrt"(%p) : (tensor<4xf32>) -> tensor<4xf32>
    %6 = "graph.sin"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %7 = "graph.cos"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "graph.tanh"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %9 = "graph.erf"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %10 = "graph.sigmoid"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %11 = "graph.relu"(%nans) : (tensor<4xf32>) -> tensor<4xf32>
    %12 = "graph.not"(%b) : (tensor<4xi1>) -> tensor<4xi1>
    %13 = "graph.scale"(%x) {factor = 0.1 : f64} : (tensor<4xf32>) -> tensor<4xf32>
    %14 = "graph.add"(%x, %col) : (tensor<4xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
    %15 = "graph.sub"(%col, %x) : (tensor<2x1xf32>, tensor<4xf32>) -> tensor<2x4xf32>
    %16 = "graph.mul"(%x, %col) : (tensor<4xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
    %17 = "graph.div"(%col, %x) : (tensor<2x1xf32>, tensor<4xf32>) -> tensor<2x4xf32>
    %18 = "graph.pow"(%q, %col) : (tensor<4xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
    %19 = "graph.max"(%x, %nans) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %20 = "graph.max"(%nans, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %21 = "graph.min"(%x, %nans) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %22 = "graph.min"(%nans, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %23 = "graph.equal"(%x, %p) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
    %24 = "graph.equal"(%nans, %nans) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
    %25 = "graph.less"(%nans, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
    %26 = "graph.greater"(%x, %col) : (tensor<4xf32>, tensor<2x1xf32>) -> tensor<2x4xi1>
    %27 = "graph.and"(%b, %c) : (tensor<4xi1>, tensor<4xi1>) -> tensor<4xi1>
    %28 = "graph.or"(%b, %c) : (tensor<4xi1>, tensor<4xi1>) -> tensor<4xi1>
    %29 = "graph.select"(%c, %x, %col) : (tensor<4xi1>, tensor<4xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
    "func.return"(%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29) : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xi1>, tensor<4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<2x4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<2x4xf32>) -> ()
  }
}
// -----
module {
  func.func @main() -> () {
    "graph.loop"() ({
    ^bb0(%i: tensor<i64>):
      %item = "graph.host_load"() {stream = "in"} : () -> tensor<i32>
      %minus = "graph.neg"(%item) : (tensor<i32>) -> tensor<i32>
      "graph.host_store"(%minus) {stream = "../out"} : (tensor<i32>) -> ()
      "graph.yield"() {segments = array<i32: 0, 0, 0>} : () -> ()
    }) {segments = array<i32: 0, 0, 0, 0>, trips = 2} : () -> ()
    "func.return"() : () -> ()
  }
}
// -----
module attributes {graph.replicas = 2} {
  func.func private @halve(%v: tensor<2x2xf32>) -> (tensor<2x2xf32>) {
    %half = "graph.scale"(%v) {factor = 0.5 : f64} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    "func.return"(%half) : (tensor<2x2xf32>) -> ()
  }
  func.func @main(%x: tensor<2x2xf32>, %w: tensor<2x2xf32> {graph.variable}, %rate: tensor<f32> {graph.optimizer}) -> (tensor<2x2xf32>, tensor<4xf32>) {
    %trips = "graph.constant"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
    %start = "graph.constant"() {value = dense<true> : tensor<i1>} : () -> tensor<i1>
    %limit = "graph.constant"() {value = dense<1000000.0> : tensor<f32>} : () -> tensor<f32>
    %bias = "graph.constant"() {value = dense<[[1.0, 2.0], [3.0, -0.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
    %last, %rows = "graph.loop"(%trips, %start, %x, %w) ({
    ^bb0(%i: tensor<i64>, %go: tensor<i1>, %a: tensor<2x2xf32>, %w_in: tensor<2x2xf32>):
      %product = "graph.matmul"(%a, %w_in) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      %next = "graph.loop"(%product) ({
      ^bb0(%j: tensor<i64>, %b: tensor<2x2xf32>):
        %sum = "graph.add"(%b, %bias) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
        "graph.yield"(%sum) {segments = array<i32: 1, 0, 0>} : (tensor<2x2xf32>) -> ()
      }) {segments = array<i32: 0, 0, 1, 0>, trips = 3} : (tensor<2x2xf32>) -> tensor<2x2xf32>
      %top = "graph.reduce_max"(%next) {axes = [0, 1]} : (tensor<2x2xf32>) -> tensor<f32>
      %more = "graph.less"(%top, %limit) : (tensor<f32>, tensor<f32>) -> tensor<i1>
      "graph.yield"(%next, %top, %more) {segments = array<i32: 1, 1, 1>} : (tensor<2x2xf32>, tensor<f32>, tensor<i1>) -> ()
    }) {ipu = 0, stage = 0, segments = array<i32: 1, 1, 1, 1>} : (tensor<i32>, tensor<i1>, tensor<2x2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<4xf32>)
    %last1, %rows1 = "graph.ipu_copy"(%last, %rows) {dst = 1, src = 0, stage = 0} : (tensor<2x2xf32>, tensor<4xf32>) -> (tensor<2x2xf32>, tensor<4xf32>)
    %turned = "graph.transpose"(%last1) {perm = [1, 0], view, ipu = 1, stage = 1} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %total = "graph.reduce_sum"(%turned) {axes = [0, 1], my.note = "kept", ipu = 1, stage = 1} : (tensor<2x2xf32>) -> tensor<f32>
    %clipped = "graph.relu"(%last1, %total) {inplace = 0, ipu = 1, stage = 1, after = array<i32: 1>} : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
    %small = "graph.less"(%total, %limit) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %chosen = "graph.if"(%small) ({
      %halved = "graph.call"(%clipped) {callee = @halve} : (tensor<2x2xf32>) -> tensor<2x2xf32>
      "graph.yield"(%halved) : (tensor<2x2xf32>) -> ()
    }, {
      "graph.yield"(%clipped) : (tensor<2x2xf32>) -> ()
    }) : (tensor<i1>) -> tensor<2x2xf32>
    %summed = "graph.all_reduce"(%chosen) : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %step = "graph.mul"(%summed, %rate) : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
    %updated = "graph.sub"(%w, %step) {inplace = 0} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    "graph.host_store"(%total) {stream = "total"} : (tensor<f32>) -> ()
    "func.return"(%chosen, %rows1) : (tensor<2x2xf32>, tensor<4xf32>) -> ()
  }
}
// -----
module {
  func.func @main() -> (tensor<1x2x2xf32>, tensor<1x1x4xf32>, tensor<1x2x3xf32>, tensor<1x2x3xf32>, tensor<1x2x3xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x5xf32>, tensor<2x2xf32>) {
    %x = "graph.constant"() {value = dense<[[[1.0, 2.0, 3.0, 4.0, 5.0], [10.0, 20.0, 30.0, 40.0, 50.0]]]> : tensor<1x2x5xf32>} : () -> tensor<1x2x5xf32>
    %w = "graph.constant"() {value = dense<[[[1.0, 2.0]], [[3.0, -1.0]]]> : tensor<2x1x2xf32>} : () -> tensor<2x1x2xf32>
    %b = "graph.constant"() {value = dense<[0.5, 0.0]> : tensor<2xf32>} : () -> tensor<2xf32>
    %grouped = "graph.conv"(%x, %w, %b) {dilations = [2], groups = 2, low = [1], strides = [2]} : (tensor<1x2x5xf32>, tensor<2x1x2xf32>, tensor<2xf32>) -> tensor<1x2x2xf32>
    %filter = "graph.reshape"(%w) {shape = [1, 2, 2]} : (tensor<2x1x2xf32>) -> tensor<1x2x2xf32>
    %mixed = "graph.conv"(%x, %filter) : (tensor<1x2x5xf32>, tensor<1x2x2xf32>) -> tensor<1x1x4xf32>
    %largest = "graph.max_pool"(%x) {ceil, strides = [2], window = [2]} : (tensor<1x2x5xf32>) -> tensor<1x2x3xf32>
    %mean = "graph.average_pool"(%x) {low = [1], strides = [2], window = [2]} : (tensor<1x2x5xf32>) -> tensor<1x2x3xf32>
    %with_zeros = "graph.average_pool"(%x) {count_padding, low = [1], strides = [2], window = [2]} : (tensor<1x2x5xf32>) -> tensor<1x2x3xf32>
    %global_max = "graph.global_max_pool"(%x) : (tensor<1x2x5xf32>) -> tensor<1x2x1xf32>
    %global_mean = "graph.global_average_pool"(%x) : (tensor<1x2x5xf32>) -> tensor<1x2x1xf32>
    %four = "graph.constant"() {value = dense<4.0> : tensor<2xf32>} : () -> tensor<2xf32>
    %batch = "graph.batch_norm"(%x, %four, %b, %b, %four) {epsilon = 0.0 : f64} : (tensor<1x2x5xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2x5xf32>
    %rows = "graph.constant"() {value = dense<[[1.0, 3.0], [20.0, 10.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
    %layer = "graph.layer_norm"(%rows, %four, %b) {epsilon = 0.0 : f64} : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
    "func.return"(%grouped, %mixed, %largest, %mean, %with_zeros, %global_max, %global_mean, %batch, %layer) : (tensor<1x2x2xf32>, tensor<1x1x4xf32>, tensor<1x2x3xf32>, tensor<1x2x3xf32>, tensor<1x2x3xf32>, tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2x5xf32>, tensor<2x2xf32>) -> ()
  }
}
// -----
module {
  func.func @main() -> (tensor<2x2x2xf32>, tensor<2xf32>, tensor<2x2xf32>, tensor<f32>, tensor<3x2x1x3xf32>, tensor<3xf32>, tensor<3x2xf32>, tensor<3xf32>, tensor<f32>, tensor<1x2x1xf32>, tensor<3x2xf32>, tensor<2xf32>, tensor<2x3xf32>, tensor<2x2xf32>, tensor<f32>) {
    %t = "graph.constant"() {value = dense<[[[-4.0, -3.0, -2.0], [-1.0, 0.0, 1.0]], [[2.0, 3.0, 4.0], [5.0, 6.0, 7.0]]]> : tensor<2x2x3xf32>} : () -> tensor<2x2x3xf32>
    %m = "graph.constant"() {value = dense<[[1.0, 2.0], [3.0, -4.0], [0.5, 6.0]]> : tensor<3x2xf32>} : () -> tensor<3x2xf32>
    %v = "graph.constant"() {value = dense<[1.0, -2.0, 3.0]> : tensor<3xf32>} : () -> tensor<3xf32>
    %batch = "graph.constant"() {value = dense<[[[[0.0, 1.0]]], [[[2.0, 3.0]]], [[[4.0, 5.0]]]]> : tensor<3x1x1x2xf32>} : () -> tensor<3x1x1x2xf32>
    %large = "graph.constant"() {value = dense<[1000.0, 1001.0, 0xFF800000]> : tensor<3xf32>} : () -> tensor<3xf32>
    %empty = "graph.constant"() {value = dense<> : tensor<2x0xf32>} : () -> tensor<2x0xf32>
    %nans = "graph.constant"() {value = dense<[0x7FC00000, 1.0, -1.0, 0x7FC00000]> : tensor<4xf32>} : () -> tensor<4xf32>
    %0 = "graph.matmul"(%t, %m) : (tensor<2x2x3xf32>, tensor<3x2xf32>) -> tensor<2x2x2xf32>
    %1 = "graph.matmul"(%v, %m) : (tensor<3xf32>, tensor<3x2xf32>) -> tensor<2xf32>
    %2 = "graph.matmul"(%t, %v) : (tensor<2x2x3xf32>, tensor<3xf32>) -> tensor<2x2xf32>
    %3 = "graph.matmul"(%v, %v) : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>
    %4 = "graph.matmul"(%batch, %t) : (tensor<3x1x1x2xf32>, tensor<2x2x3xf32>) -> tensor<3x2x1x3xf32>
    %5 = "graph.softmax"(%v) : (tensor<3xf32>) -> tensor<3xf32>
    %6 = "graph.softmax"(%m) {axis = 0} : (tensor<3x2xf32>) -> tensor<3x2xf32>
    %7 = "graph.softmax"(%large) : (tensor<3xf32>) -> tensor<3xf32>
    %8 = "graph.reduce_sum"(%t) : (tensor<2x2x3xf32>) -> tensor<f32>
    %9 = "graph.reduce_sum"(%t) {axes = [0, -1], keepdims} : (tensor<2x2x3xf32>) -> tensor<1x2x1xf32>
    %10 = "graph.reduce_sum"(%m) {axes = []} : (tensor<3x2xf32>) -> tensor<3x2xf32>
    %11 = "graph.reduce_sum"(%empty) {axes = [1]} : (tensor<2x0xf32>) -> tensor<2xf32>
    %12 = "graph.reduce_mean"(%t) {axes = [1]} : (tensor<2x2x3xf32>) -> tensor<2x3xf32>
    %13 = "graph.reduce_max"(%t) {axes = [2]} : (tensor<2x2x3xf32>) -> tensor<2x2xf32>
    %14 = "graph.reduce_max"(%nans) : (tensor<4xf32>) -> tensor<f32>
    "func.return"(%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14) : (tensor<2x2x2xf32>, tensor<2xf32>, tensor<2x2xf32>, tensor<f32>, tensor<3x2x1x3xf32>, tensor<3xf32>, tensor<3x2xf32>, tensor<3xf32>, tensor<f32>, tensor<1x2x1xf32>, tensor<3x2xf32>, tensor<2xf32>, tensor<2x3xf32>, tensor<2x2xf32>, tensor<f32>) -> ()
  }
}
// -----
module attributes {graph.replicas = 2} {
  func.func @gather(%x: tensor<3xf32>, %i: tensor<i32>) -> () {
    %y = "graph.gather"(%x, %i) : (tensor<3xf32>, tensor<i32>) -> tensor<f32>
    "func.return"() : () -> ()
  }
  func.func @window(%x: tensor<3xf32>, %i: tensor<i32>) -> () {
    %y = "graph.dynamic_slice"(%x, %i) {axis = 0, size = 2} : (tensor<3xf32>, tensor<i32>) -> tensor<2xf32>
    "func.return"() : () -> ()
  }
  func.func @update(%x: tensor<3xf32>, %i: tensor<i32>) -> () {
    %y = "graph.dynamic_update"(%x, %i, %x) {axis = 0} : (tensor<3xf32>, tensor<i32>, tensor<3xf32>) -> tensor<3xf32>
    "func.return"() : () -> ()
  }
  func.func @divide(%n: tensor<2xi8>) -> () {
    %y = "graph.div"(%n, %n) : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
    "func.return"() : () -> ()
  }
  func.func @unknown() -> () {
    %y = "graph.opaque"() {op = "conv"} : () -> tensor<f32>
    "func.return"() : () -> ()
  }
  func.func @fixed() -> () {
    %k = "graph.constant"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
    %v = "graph.reverse"(%k) {view} : (tensor<2xf32>) -> tensor<2xf32>
    %y = "graph.neg"(%v) {inplace = 0} : (tensor<2xf32>) -> tensor<2xf32>
    "func.return"() : () -> ()
  }
  func.func @rate(%r: tensor<f32> {graph.optimizer}) -> () {
    %y = "graph.neg"(%r) {inplace = 0} : (tensor<f32>) -> tensor<f32>
    "func.return"() : () -> ()
  }
  func.func @repeats(%x: tensor<1xf32>) -> () {
    %v = "graph.expand"(%x) {shape = [2], view} : (tensor<1xf32>) -> tensor<2xf32>
    %y = "graph.neg"(%v) {inplace = 0} : (tensor<2xf32>) -> tensor<2xf32>
    "func.return"() : () -> ()
  }
  func.func @rows(%n: tensor<i32>) -> () {
    %y = "graph.loop"(%n) ({
    ^bb0(%i: tensor<i64>):
      "graph.yield"(%i) {segments = array<i32: 0, 1, 0>} : (tensor<i64>) -> ()
    }) {segments = array<i32: 1, 0, 0, 0>} : (tensor<i32>) -> tensor<2xi64>
    "func.return"() : () -> ()
  }
  func.func @endless(%c: tensor<i1>) -> () {
    "graph.loop"(%c) ({
    ^bb0(%i: tensor<i64>, %go: tensor<i1>):
      "graph.yield"(%go) {segments = array<i32: 0, 0, 1>} : (tensor<i1>) -> ()
    }) {segments = array<i32: 0, 1, 0, 0>} : (tensor<i1>) -> ()
    "func.return"() : () -> ()
  }
  func.func @large(%x: tensor<f32>) -> () {
    %y = "graph.expand"(%x) {shape = [1000, 1000]} : (tensor<f32>) -> tensor<1000x1000xf32>
    "func.return"() : () -> ()
  }
  func.func @vast() -> () {
    %y = "graph.constant"() {value = dense<0.0> : tensor<1000000000000xf32>} : () -> tensor<1000000000000xf32>
    "func.return"() : () -> ()
  }
  func.func @apart() -> () {
    %id = "graph.replica_id"() : () -> tensor<i32>
    %c = "graph.cast"(%id) {dtype = i1} : (tensor<i32>) -> tensor<i1>
    "graph.if"(%c) ({
      %y = "graph.all_reduce"(%id) : (tensor<i32>) -> tensor<i32>
      "graph.yield"() : () -> ()
    }, {
      "graph.yield"() : () -> ()
    }) : (tensor<i1>) -> ()
    "func.return"() : () -> ()
  }
}
// -----
module {
  func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>) {
    %y = "graph.opaque"(%x) {inplace_priority = 5.0 : f64, level = 2, op = "Log", outline_tag = 1, side_effect} : (tensor<2xf32>) -> tensor<2xf32>
    "func.return"(%y) : (tensor<2xf32>) -> ()
  }
}
