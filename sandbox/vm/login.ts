import { run } from "../child";
import { Folder } from "../folder";
import { Facts } from "../rack/facts";
import { SSH_USER } from "./cloud-image";
import { tool } from "./requirements";

/** Runs a command on a machine, with the sandbox's SSH key, and returns what it printed. */
export function logIn(folder: Folder, { ip }: Facts, command: string): Promise<string> {
  // Every install has a new host key.
  const options = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "IdentitiesOnly=yes", "BatchMode=yes"];
  const patience = ["ConnectTimeout=20", "ServerAliveInterval=20"];
  return run([
    ...[tool("ssh"), `${SSH_USER}@${ip}`, "-F", "/dev/null", "-i", folder.path("pki", "ssh")],
    ...[...options, ...patience].map((option) => `-o${option}`),
    command,
  ]);
}
