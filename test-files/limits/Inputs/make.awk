# Prints a program in which `what` has size `n`.
function repeat(text, times) { while (times-- > 0) printf "%s", text }
BEGIN {
  if (what == "replicas") printf "module attributes {replicas = %d} {\n", n
  if (what == "calls") {
    for (i = 1; i < n; i++) printf "func private @f%d(%%x: tensor<f32>) { %%y = call @f%d(%%x) return %%y }\n", i, i + 1
    printf "func private @f%d(%%x: tensor<f32>) { %%y = neg(%%x) return %%y }\n", n
  }
  print "func @main(%x: tensor<f32>, %c: tensor<i1>) {"
  if (what == "loops") { for (i = 0; i < n; i++) printf "loop %%i%d to 1 {\n", i; print "neg(%x) {inplace = 0}"; repeat("yield }\n", n) }
  if (what == "branches") { repeat("if %c { ", n); print "neg(%x) {inplace = 0}"; repeat("yield } ", n) }
  if (what == "lists") { printf "neg(%%x) {my.a = "; repeat("[", n); repeat("]", n); print "}" }
  if (what == "dense") { printf "constant dense<"; repeat("[", n); printf "1"; repeat("]", n); print "> : tensor<1xf32>" }
  if (what == "rank") { printf "constant dense<1> : tensor<"; repeat("1x", n); print "f32>" }
  if (what == "digits") { printf "constant dense<0."; repeat("3", n - 1); print "> : tensor<f16>" }
  if (what == "ipu" || what == "stage") printf "neg(%%x) {%s = %d}\n", what, n
  if (what == "comments") repeat("// a\n", n)
  if (what == "calls") print "%y = call @f1(%x) host_store(%y) {stream = \"y\"}"
  print "return %x }"
  if (what == "replicas") print "}"
}
