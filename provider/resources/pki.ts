import { chmodSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { fingerprintOf, pkiSchema } from "../../model/cluster/pki";
import { digest } from "../../model/common/json";
import { readStored } from "../../model/rollout/report";
import { timestamp } from "../../model/tinkerbell/outcome";
import { encode, isUnknown, KubeconfigInputs, KubeconfigOutputs, PkiInputs, PkiOutputs } from "../../protocol";
import { adminKubeconfig, createPki } from "../cluster/certificates";
import { Command, randomId } from "../runtime/command";
import { Resource } from "../runtime/resource";

/** A cluster's CAs and join token. No edit ever changes them. */
export function pki(command: Command): Resource<PkiInputs, PkiOutputs> {
  return {
    check: async (_olds, news) => ({ inputs: command.admit("Pki", news) }),
    diff: async () => ({ changes: false }),
    create: async ({ hours }) => ({ id: randomId(), outs: { pki: encode(await createPki(hours)) } }),
    update: async (_id, olds) => ({ outs: olds }),
  };
}

const assetPath = (assetDir: string): string => join(assetDir.replace(/^~(?=\/|$)/, homedir()), "auth", "kubeconfig");

function writePrivately(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  chmodSync(dirname(path), 0o700);
  // A file that is already there would keep its mode.
  rmSync(path, { force: true });
  writeFileSync(path, text, { mode: 0o600, flag: "wx" });
}

/** The administrator's kubeconfig. An `up` in the last third of its life renews it. */
export function kubeconfig(command: Command): Resource<KubeconfigInputs, KubeconfigOutputs> {
  const subjectOf = ({ pki: text, name, endpoint, hours }: KubeconfigInputs): string =>
    digest([fingerprintOf(readStored(text, pkiSchema)), name, endpoint, hours]);
  const isCurrent = (inputs: KubeconfigInputs, olds: KubeconfigOutputs): boolean =>
    olds.subject === subjectOf(inputs) && timestamp(Date.now()) < olds.renewAfter;

  async function apply(inputs: KubeconfigInputs, olds?: KubeconfigOutputs): Promise<KubeconfigOutputs> {
    const { name, endpoint, hours, assetDir } = inputs;
    // The file may be the last way into a cluster whose PKI is lost.
    if (inputs.refused) return olds ?? { kubeconfig: "", subject: "", renewAfter: "", assetDir: "" };
    const issued =
      olds && isCurrent(inputs, olds)
        ? olds
        : {
            kubeconfig: await adminKubeconfig(readStored(inputs.pki, pkiSchema), name, endpoint, hours),
            subject: subjectOf(inputs),
            renewAfter: timestamp(Date.now() + hours * 2_400_000),
          };
    if (assetDir) writePrivately(assetPath(assetDir), issued.kubeconfig);
    return { ...issued, assetDir };
  }

  return {
    check: async (_olds, news) => ({ inputs: command.admit("Kubeconfig", news) }),
    async diff(_id, olds, news) {
      const { pki: text, name, endpoint, hours, assetDir } = news;
      if (isUnknown(text, name, endpoint, hours, assetDir)) return { changes: true };
      return {
        changes:
          !isCurrent(news, olds) || assetDir !== olds.assetDir || (assetDir !== "" && !existsSync(assetPath(assetDir))),
      };
    },
    create: async (inputs) => ({ id: randomId(), outs: await apply(inputs) }),
    update: async (_id, olds, news) => ({ outs: await apply(news, olds) }),
  };
}
