// Runs the grammar in the engine that VS Code uses.

const assert = require("node:assert");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const wasm = fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const grammar = new textmate.Registry({
  onigLib: oniguruma.loadWASM(wasm).then(() => oniguruma),
  loadGrammar: async () => require("./gir.tmLanguage.json"),
}).loadGrammar("source.gir");

// Each line, and the innermost scope of some of its words.
const LINES = {
  'func private @"a b"(%x.1: tensor<2x3xbf16> {variable, ipu = 0}) -> !t {': {
    func: "storage.type",
    private: "storage.modifier",
    '@"a b"': "entity.name.function",
    "%x.1": "variable.other.value",
    3: "constant.numeric.size",
    bf16: "support.type.element",
    variable: "entity.other.attribute-name",
    ipu: "entity.other.attribute-name",
    "!t": "entity.name.type.alias",
  },
  '%y = my.cube(%r#1) {to = -1.5e3, s = "// \\" }", t = f16} after(tied %x) // done': {
    "my.cube": "support.function.op",
    "#1": "constant.numeric.index",
    to: "entity.other.attribute-name",
    "-1.5e3": "constant.numeric",
    '\\"': "constant.character.escape",
    f16: "support.type.element",
    after: "keyword.control",
    " done": "comment.line.double-slash",
  },
  "loop %i to 4 carry(%a = %x) { yield }": {
    loop: "keyword.control",
    to: "keyword.control",
    carry: "keyword.control",
    yield: "keyword.control",
  },
  "%c = constant dense<[0x7FC0, nan, true]> loc(#here)": {
    constant: "keyword.other",
    dense: "keyword.other",
    "0x7FC0": "constant.numeric",
    nan: "constant.numeric",
    true: "constant.language",
    "#here": "variable.other.constant.alias",
  },
  '"graph.relu"(%x)': { '"graph.relu"': "support.function.op" },
  "// CHECK-NEXT: [[X:%.*]] = {{a|b}}": {
    " CHECK-NEXT:": "keyword.other.directive",
    "[[X:%.*]]": "variable.other.check",
    "{{a|b}}": "string.regexp",
  },
  "// expected-error @+1 {{no}}": { "expected-error @+1": "keyword.other.expectation" },
  "// -----": { " -----": "keyword.other.separator" },
};

for (const [line, words] of Object.entries(LINES)) {
  test(line, async () => {
    const { tokens } = (await grammar).tokenizeLine(line, textmate.INITIAL);
    for (const [word, scope] of Object.entries(words)) {
      const token = tokens.find((each) => line.slice(each.startIndex, each.endIndex) === word);
      assert.equal(token?.scopes.at(-1), `${scope}.gir`, word);
    }
  });
}

test("no string, type or comment spills into the next line, in any test file", async () => {
  const root = path.join(__dirname, "../../test-files");
  const names = fs.readdirSync(root, { recursive: true }).filter((name) => name.endsWith(".gir"));
  assert(names.length > 100);
  for (const name of names) {
    let ruleStack = textmate.INITIAL;
    for (const line of fs.readFileSync(path.join(root, name), "utf8").split("\n")) {
      ({ ruleStack } = (await grammar).tokenizeLine(line, ruleStack));
      const { scopes } = (await grammar).tokenizeLine(" ", ruleStack).tokens[0];
      assert(scopes.length === 1 || scopes[1] === "meta.resources.gir", `${name}: ${line}`);
    }
  }
});
