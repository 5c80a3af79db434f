// The background process of `tinkerbell-sandbox up`. Its only argument is the options, as JSON.
import { serveCommands } from "./control";
import { startSandbox } from "./index";
import { messageOf } from "./wait";

export type DaemonMessage = { progress: string } | { error: string } | { ready: string };

function tell(message: DaemonMessage, then?: () => void): void {
  if (process.connected) process.send?.(message, undefined, undefined, then);
}

async function main(): Promise<void> {
  // If `up` is interrupted before the sandbox is ready, stop starting it.
  const abandon = (): never => process.exit(1);
  process.once("disconnect", abandon);
  const sandbox = await startSandbox({
    ...JSON.parse(process.argv[2] ?? "{}"),
    log: (progress) => tell({ progress }),
  });
  await serveCommands(sandbox);
  process.once("SIGTERM", () => void sandbox.stop().finally(() => process.exit(0)));
  process.off("disconnect", abandon);
  tell({ ready: sandbox.dir });
}

main().catch((error) => tell({ error: messageOf(error) }, () => process.exit(1)));
