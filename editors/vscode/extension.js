// Starts graph-lsp for .gir files.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  const command = vscode.workspace.getConfiguration("graph-opt").get("server");
  const options = { documentSelector: [{ language: "gir" }] };
  client = new LanguageClient("graph-opt", "graph-lsp", { command, args: ["--stdio"] }, options);
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `Cannot start "${command}". Install graph-opt, or set graph-opt.server to the path of graph-lsp.`,
    );
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await stop();
  await start();
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.commands.registerCommand("graph-opt.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("graph-opt.server")) restart();
    }),
  );
  return start();
};

exports.deactivate = stop;
