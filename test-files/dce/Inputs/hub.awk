# n ops, a dead op that follows them all, and n ops that follow it.
function list(prefix,    i, all) {
  for (i = 0; i < n; i++) all = all (i ? ", " : "") prefix i
  return all
}
BEGIN {
  print "func @main(%x: tensor<f32>) {"
  for (i = 0; i < n; i++) print "%a" i " = exp(%x)"
  print "%dead = relu(%x) after(" list("%a") ")"
  for (i = 0; i < n; i++) print "%b" i " = neg(%x) after(%dead)"
  print "return " list("%a") ", " list("%b") " }"
}
