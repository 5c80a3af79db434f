import { parseAllDocuments } from "yaml";

/** An Ignition config as the machine would see it. */
export function readIgnition(text: string) {
  const config = JSON.parse(text);
  const inline = config.storage.files.filter((file: any) => file.contents?.source.startsWith("data:"));
  const files: Record<string, string> = Object.fromEntries(
    inline.map((file: any) => [file.path, Buffer.from(file.contents.source.split(",")[1], "base64").toString()]),
  );
  const kubeadm = Object.fromEntries(
    parseAllDocuments(files["/etc/kubeadm/config.yaml"]!).map((document) => [document.get("kind"), document.toJS()]),
  );
  return { text, config, files, kubeadm };
}
