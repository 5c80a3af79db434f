import assert from "node:assert/strict";
import fc from "fast-check";
import { plain } from "../../model/common/json";
import { hardwareManifest } from "../../model/machine/manifests";
import { declareOn, equivalent, hasDrifted, ownershipOf } from "../../model/objects/ownership";
import { withClaim } from "../../model/record/claims";
import { recordOf, withRecord } from "../../model/record/record";
import { chooseMembers } from "../../model/rollout/members";
import { Dialect } from "../../model/tinkerbell/generations";

const CLAIM = { owner: "p/s/Inventory/i", instance: "1" };
const macOf = (index: number) => `52:54:00:00:00:${String(index).padStart(2, "0")}`;

describe("choosing members", () => {
  const zone = fc.constantFrom("a", "b");
  const pools = fc.array(
    fc.record({ zone: fc.option(zone, { nil: undefined }), replicas: fc.option(fc.nat(4), { nil: undefined }) }),
    { minLength: 1, maxLength: 4 },
  );

  it("never shares a machine, does not depend on who chooses first, and keeps members when machines are added", () => {
    const holds = fc.property(
      fc.array(zone, { maxLength: 10 }),
      fc.array(zone, { maxLength: 3 }),
      pools,
      (zones, added, wishes) => {
        const machine = (label: string, index: number): any => {
          const manifest = hardwareManifest(
            `m-${index}`,
            { namespace: "ns", interfaces: [{ mac: macOf(index) }], labels: { zone: label } },
            true,
          );
          return plain(declareOn({ metadata: { name: `m-${index}`, namespace: "ns" } }, manifest, CLAIM));
        };
        const choosers = wishes.map(({ zone: label, replicas }, index) => ({
          owner: `p/s/MachinePool/p${index}`,
          selection: {
            namespace: "ns",
            selector: label && { zone: label },
            replicas,
            exclude: [],
            claims: true,
            adopt: [],
            overwrite: [],
            after: [],
          },
        }));
        const hardware = zones.map((label, index) => machine(label, index + 10));
        const world: any = { dialect: new Dialect([]), list: () => hardware, find: () => [] };
        const choose = (chooser: (typeof choosers)[number]) =>
          chooseMembers(
            chooser,
            choosers.filter((other) => other !== chooser),
            {
              kube: world,
              factsOf: (each) => ({ record: recordOf(each), signs: { all: [], unanswered: [], waiting: [] } }),
              doubtsOf: () => [],
              isDeclared: () => true,
              isProtected: () => false,
              isServing: () => false,
              leftBy: () => undefined,
              repeats: () => true,
            },
          ).members;
        const namesOf = (members: any[]) => members.map(({ metadata }) => metadata.name);
        const previewed = choosers.map((chooser) => namesOf(choose(chooser)));
        assert.equal(new Set(previewed.flat()).size, previewed.flat().length);
        for (const [index, chooser] of [...choosers.entries()].reverse()) {
          const members = choose(chooser);
          assert.deepEqual(namesOf(members), previewed[index]);
          for (const member of members)
            hardware[hardware.indexOf(member)] = withRecord(
              member,
              withClaim(recordOf(member), chooser.owner, { lease: chooser.owner, status: "held", pool: true }),
            );
        }
        hardware.push(...added.map(machine));
        choosers.forEach((chooser, index) =>
          assert.ok(previewed[index]!.every((name) => namesOf(choose(chooser)).includes(name))),
        );
      },
    );
    fc.assert(holds, { seed: 1, numRuns: 300 });
  });
});

describe("declaring an object", () => {
  const machine = fc.record({
    namespace: fc.constant("ns"),
    interfaces: fc
      .uniqueArray(fc.nat(3), { minLength: 1 })
      .map((indexes) => indexes.map((index) => ({ mac: macOf(index) }))),
    labels: fc.dictionary(fc.constantFrom("a", "b"), fc.constantFrom("1", "2")),
    uefi: fc.boolean(),
    userData: fc.option(fc.constant("x"), { nil: undefined }),
    disks: fc.option(fc.subarray(["/dev/sda", "/dev/sdb"]), { nil: undefined }),
  });

  it("ends the same whatever was declared before, keeps what others set, and is then at rest", () => {
    const holds = fc.property(fc.array(machine, { minLength: 1, maxLength: 4 }), (history) => {
      const theirs = {
        metadata: { name: "m", namespace: "ns", labels: { theirs: "1" } },
        spec: { vendorData: "theirs" },
      };
      const declare = (live: any, args: (typeof history)[number]) =>
        plain(declareOn(live, hardwareManifest("m", args, true), CLAIM));
      const [last, live] = [history.at(-1)!, history.reduce(declare, theirs)];
      assert.deepEqual(live, declare(theirs, last));
      assert.deepEqual([live.metadata.labels.theirs, live.spec.vendorData], ["1", "theirs"]);
      // As a Go controller would write it back.
      const rewritten = JSON.parse(
        JSON.stringify(live, (_key, value) => (value === false || value?.length === 0 ? undefined : value)),
      );
      assert.ok(equivalent(rewritten, declare(rewritten, last)));
      assert.equal(hasDrifted(rewritten, ownershipOf(rewritten)!), false);
    });
    fc.assert(holds, { seed: 1, numRuns: 300 });
  });
});
