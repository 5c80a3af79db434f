import { generateKeyPairSync, randomBytes, randomInt, webcrypto } from "node:crypto";
import { KeyPair, kubeconfigFor, Pki } from "../../model/cluster/pki";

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

export async function adminKubeconfig(pki: Pki, name: string, endpoint: string, hours: number): Promise<string> {
  return kubeconfigFor(
    name,
    `https://${endpoint}`,
    pki.ca,
    await issue("O=system:masters, CN=pulumi-admin", hours, pki.ca),
  );
}
