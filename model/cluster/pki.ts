import { createHash, X509Certificate } from "node:crypto";
import * as z from "zod";

const keyPairSchema = z.object({ cert: z.string(), key: z.string() });
export type KeyPair = z.output<typeof keyPairSchema>;

/** The keys and certificates that identify a cluster. They are generated once. */
export const pkiSchema = z.object({
  ca: keyPairSchema,
  frontProxyCa: keyPairSchema,
  etcdCa: keyPairSchema,
  serviceAccount: z.object({ key: z.string(), pub: z.string() }),
  /** It never expires, so that a machine can join at any time. */
  token: z.string(),
});
export type Pki = z.output<typeof pkiSchema>;

/** How kubeadm pins a CA: by its public key. */
export function caHashOf({ ca }: Pki): string {
  return `sha256:${createHash("sha256")
    .update(new X509Certificate(ca.cert).publicKey.export({ type: "spki", format: "der" }))
    .digest("hex")}`;
}

export function fingerprintOf(pki: Pki): string {
  return caHashOf(pki).slice(7, 23);
}

export function kubeconfigFor(name: string, server: string, ca: KeyPair, client: KeyPair): string {
  const data = (pem: string): string => Buffer.from(pem).toString("base64");
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": data(ca.cert) } }],
    users: [
      {
        name: `${name}-admin`,
        user: { "client-certificate-data": data(client.cert), "client-key-data": data(client.key) },
      },
    ],
    contexts: [{ name, context: { cluster: name, user: `${name}-admin` } }],
    "current-context": name,
  };
  return `${JSON.stringify(config, undefined, 2)}\n`;
}
