// Runs one tier of test/tiers.js, and passes what follows its name to jest.
//
//   npm run test:recovery -- -t 'grace'       # some tests of that tier
//   npm test -- test/recovery/grace.test.ts   # given a path, `npm test` finds it in any tier
import './install.mjs';
import { TIERS } from '../test/tiers.js';

const { buildArgv, run } = await import('jest');
const [tier, ...args] = process.argv.slice(2);
// A flag of no effect, since jest reads the whole command line in place of an empty list.
const given = await buildArgv(['--no-watchman', ...args]);
const workers = TIERS[tier]?.workers;

if (workers && !given.maxWorkers && !given.runInBand) args.push(`--maxWorkers=${workers}`);
// Last, since it would take a path after it for another tier's name.
if (tier !== 'core' || given._.length === 0) args.push(`--selectProjects=${tier}`);
await run(args);
