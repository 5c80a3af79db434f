import { createHash, generateKeyPairSync, randomBytes, randomInt, webcrypto, X509Certificate } from "node:crypto";

export interface KeyPair {
  cert: string;
  key: string;
}

/** What makes a cluster that cluster. It is made once. */
export interface Pki {
  ca: KeyPair;
  frontProxyCa: KeyPair;
  etcdCa: KeyPair;
  serviceAccount: { key: string; pub: string };
  /** It never expires, so that a machine can join at any time. */
  token: string;
}

const HOUR = 3_600_000;
const LEAST_CA_HOURS = 10 * 365 * 24;
const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };

function newKey(): { key: string; pub: string } {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", {
    modulusLength: 2048,
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  });
  return { key: privateKey, pub: publicKey };
}

/** A client certificate from `issuer`, or without one a new CA. */
export async function issue(subject: string, hours: number, issuer?: KeyPair): Promise<KeyPair> {
  const x509 = await import("@peculiar/x509");
  const crypto = webcrypto as Parameters<typeof x509.cryptoProvider.set>[1];
  const { key, pub } = newKey();
  const publicKey = new x509.PublicKey(pub);
  const signingKey = await webcrypto.subtle.importKey(
    "pkcs8",
    x509.PemConverter.decodeFirst(issuer?.key ?? key),
    RSA,
    false,
    ["sign"],
  );
  const { digitalSignature, keyEncipherment, keyCertSign } = x509.KeyUsageFlags;
  const certificate = await x509.X509CertificateGenerator.create(
    {
      serialNumber: `01${randomBytes(15).toString("hex")}`,
      subject,
      issuer: issuer ? new x509.X509Certificate(issuer.cert).subjectName : subject,
      // A new machine's clock is often behind.
      notBefore: new Date(Date.now() - 24 * HOUR),
      notAfter: new Date(Date.now() + hours * HOUR),
      signingAlgorithm: RSA,
      publicKey,
      signingKey,
      extensions: [
        new x509.BasicConstraintsExtension(!issuer, undefined, true),
        new x509.KeyUsagesExtension(digitalSignature | keyEncipherment | (issuer ? 0 : keyCertSign), true),
        issuer
          ? new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])
          : await x509.SubjectKeyIdentifierExtension.create(publicKey, false, crypto),
      ],
    },
    crypto,
  );
  return { cert: `${certificate.toString("pem")}\n`, key };
}

/** The CAs outlive the certificates that they sign: nothing can replace them in a running cluster. */
export async function createPki(certificateHours: number): Promise<Pki> {
  const authority = (name: string): Promise<KeyPair> => issue(`CN=${name}`, Math.max(certificateHours, LEAST_CA_HOURS));
  const word = (length: number): string => Array.from({ length }, () => randomInt(36).toString(36)).join("");
  return {
    ca: await authority("kubernetes"),
    frontProxyCa: await authority("front-proxy-ca"),
    etcdCa: await authority("etcd-ca"),
    serviceAccount: newKey(),
    token: `${word(6)}.${word(16)}`,
  };
}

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

export async function adminKubeconfig(pki: Pki, name: string, endpoint: string, hours: number): Promise<string> {
  return kubeconfigFor(
    name,
    `https://${endpoint}`,
    pki.ca,
    await issue("O=system:masters, CN=pulumi-admin", hours, pki.ca),
  );
}
