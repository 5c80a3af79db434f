import { waitFor } from "../wait";
import { Api, ApiError } from "./api";
import { NAMESPACE } from "./control-plane";

const NAME = "loopback-bmcs-only";
const GROUP = "bmc.tinkerbell.org";
const REFUSAL = "The sandbox's Rufio is real, so it accepts only BMCs on loopback (127.0.0.1)";

const OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
const LOOPBACK_ADDRESS = String.raw`^(https?://)?(127(\.${OCTET}){3}|localhost|::1|\[::1\])(:[0-9]+)?(/[^@]*)?$`;

/** Makes the API server refuse a BMC Machine or Task that would send Rufio off this computer. */
export async function createLoopbackPolicy(api: Api): Promise<void> {
  const apiVersion = "admissionregistration.k8s.io/v1";
  const addresses = [
    "object.?spec.?connection.?host.orValue('')",
    "object.?spec.?connection.?providerOptions.?rpc.?consumerURL.orValue('localhost')",
  ];
  const rule = {
    apiGroups: [GROUP],
    apiVersions: ["*"],
    operations: ["CREATE", "UPDATE"],
    resources: ["machines", "tasks"],
  };
  const validations = addresses.map((address) => ({
    expression: `${address}.matches(r'${LOOPBACK_ADDRESS}')`,
    message: REFUSAL,
  }));
  await api.create({
    apiVersion,
    kind: "ValidatingAdmissionPolicy",
    metadata: { name: NAME },
    spec: { failurePolicy: "Fail", matchConstraints: { resourceRules: [rule] }, validations },
  });
  await api.create({
    apiVersion,
    kind: "ValidatingAdmissionPolicyBinding",
    metadata: { name: NAME },
    spec: { policyName: NAME, validationActions: ["Deny"] },
  });
}

/** A policy takes effect some time after it is stored. This waits until it refuses a dry run. */
export async function loopbackPolicyInEffect(api: Api): Promise<void> {
  const probe = {
    apiVersion: `${GROUP}/v1alpha1`,
    kind: "Machine",
    metadata: { name: NAME },
    spec: { connection: { host: "bmc.invalid", insecureTLS: true, authSecretRef: {} } },
  };
  await waitFor("the policy that keeps Rufio on loopback", async () => {
    try {
      await api.request("POST", `/apis/${GROUP}/v1alpha1/namespaces/${NAMESPACE}/machines?dryRun=All`, probe);
      return false;
    } catch (error) {
      if (error instanceof ApiError && error.message.includes(REFUSAL)) return true;
      throw error;
    }
  });
}
