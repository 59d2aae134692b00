-- Drives graph-lsp from Neovim 0.11 or later, set up with the lines in the manual.
-- From the project's root, with graph-lsp on PATH: nvim --clean -l editors/neovim.test.lua

local manual = table.concat(vim.fn.readfile("docs/editors.md"), "\n")
assert(loadstring(manual:match("```lua\n(.-)```")))()

local function lines()
  return vim.api.nvim_buf_get_lines(0, 0, -1, true)
end

-- Waits until `get` gives `wanted`.
local function expect(what, wanted, get)
  local is_met = vim.wait(20000, function()
    return vim.deep_equal(get(), wanted)
  end, 10)
  assert(is_met, ("%s: wanted %s, got %s"):format(what, vim.inspect(wanted), vim.inspect(get())))
  print("ok: " .. what)
end

-- Puts the cursor on the last byte of some text.
local function go_to(row, text)
  vim.api.nvim_win_set_cursor(0, { row, select(2, lines()[row]:find(text, 1, true)) - 1 })
end

local function ask(method)
  local client = vim.lsp.get_clients({ bufnr = 0 })[1]
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  return client:request_sync("textDocument/" .. method, params, 20000, 0).result
end

local function underlined()
  return vim.tbl_map(function(each)
    return lines()[each.lnum + 1]:sub(each.col + 1, each.end_col)
  end, vim.diagnostic.get(0))
end

local file = vim.fn.tempname() .. ".gir"
vim.fn.writefile({
  "func @main(%x: tensor<2x3xf32>) {",
  '%t = transpose(%x) {my.note = "é😀", ipu = 1} %y = rleu(%t)',
  "  neg(%gone) // expected-error {{is not defined}}",
  "  return %y",
  "}",
}, file)
vim.cmd("filetype on")
vim.cmd.edit(file)
expect("an error after non-ASCII text", { "rleu" }, underlined)

go_to(2, "rleu")
vim.lsp.buf.code_action({
  apply = true,
  filter = function(action)
    return action.isPreferred
  end,
})
expect("a quick fix", {}, underlined)

vim.api.nvim_buf_set_lines(0, 3, 3, true, { "  %z = add(%y, %" })
expect("an error in a line that is being typed", { "%" }, underlined)

vim.o.virtualedit = "onemore"
vim.api.nvim_win_set_cursor(0, { 4, #lines()[4] })
expect("completion", { "%y", "%t", "%x" }, function()
  return vim.tbl_map(function(item)
    return item.label
  end, ask("completion").items)
end)

go_to(2, "relu(%t")
expect("a hover", "```gir\n%t: tensor<3x2xf32>\n```\n24 bytes, IPU 1", function()
  return ask("hover").contents.value
end)

go_to(5, "%y")
vim.lsp.buf.definition()
expect("a definition", { 2, lines()[2]:find("%y", 1, true) - 1 }, function()
  return vim.api.nvim_win_get_cursor(0)
end)

expect("highlighting", "variable", function()
  return vim.tbl_get(vim.lsp.semantic_tokens.get_at_pos() or {}, 1, "type")
end)

vim.lsp.buf.rename("out")
expect("a rename", { "  %z = add(%out, %", "  return %out" }, function()
  return vim.list_slice(lines(), 4, 5)
end)

vim.api.nvim_buf_set_lines(0, 3, 4, true, {})
vim.lsp.buf.format({ timeout_ms = 20000 })
expect("formatting", {
  "func @main(%x: tensor<2x3xf32>) {",
  '  %t = transpose(%x) {my.note = "é😀", ipu = 1}',
  "  %out = relu(%t)",
  "  neg(%gone) // expected-error {{is not defined}}",
  "  return %out",
  "}",
}, lines)

expect("inlay hints", { "0 -> (tensor<3x2xf32>)", "1 : tensor<3x2xf32>", "2 : tensor<3x2xf32>" }, function()
  return vim.tbl_map(function(hint)
    return hint.inlay_hint.position.line .. " " .. hint.inlay_hint.label
  end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
end)
