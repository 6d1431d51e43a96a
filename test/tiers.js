// Which command runs which tests: `npm run test:NAME` runs the folders of that tier. `npm test` runs the tier `core`,
// which is every test file in no folder named here, so no file can be left out.
//
// `setup` replaces support/prepare.js, and `workers` is for tiers whose files keep the processor busy.
const TIERS = {
  topologies: { folders: ['topologies'], workers: 4 },
  scale: { folders: ['scale'], workers: 2 },
  recovery: { folders: ['recovery'], workers: 4 },
  harness: { folders: ['faults', 'support'], workers: 2 },
  properties: { folders: ['properties'] },
  upgrade: { folders: ['upgrade'], setup: 'upgrade/prepare.js', workers: 2 },
  examples: { folders: ['docs', 'examples', 'recipes'], workers: 4 },
  tracing: { folders: ['tracing'] },
  package: { folders: ['package'] },
  postgres: { folders: ['postgres'], setup: 'postgres/prepare.ts' },
  nextjs: { folders: ['nextjs'] },
  interop: { folders: ['interop'], setup: 'interop/prepare.js', workers: 2 },
};

module.exports = { TIERS };
