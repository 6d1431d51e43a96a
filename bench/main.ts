// `npm run bench`. docs/performance.md has the method; `--help` has the flags.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installRelease } from '../testbed';
import { parseOptions, type Choices, type Options } from './options';
import { OUTPUT, PROFILES } from './processes';
import { writeReport, type Report } from './report/docs';
import { paragraphs, tidy } from './report/format';
import { reportGrowth } from './report/growth';
import { reportPeers } from './report/peers';
import { describeMachine, describeRun } from './report/setting';
import { reportWidth } from './report/width';
import * as growth from './suites/growth';
import * as peers from './suites/peers';
import * as width from './suites/width';

interface Suite extends Choices {
  run(options: Options): Promise<{ results: unknown; report: Report }>;
}

function suite<Results>(
  {
    WORKLOADS,
    CONTENDERS = {},
    run,
  }: { WORKLOADS: object; CONTENDERS?: object; run: (options: Options) => Promise<Results> },
  report: (results: Results) => Report,
): Suite {
  return {
    workloads: Object.keys(WORKLOADS),
    contenders: Object.keys(CONTENDERS),
    run: (options) => run(options).then((results) => ({ results, report: report(results) })),
  };
}

const SUITES: Record<string, Suite> = {
  peers: suite(peers, reportPeers),
  width: suite(width, reportWidth),
  growth: suite(growth, reportGrowth),
};

async function main(): Promise<void> {
  const options = parseOptions(SUITES);
  mkdirSync(OUTPUT, { recursive: true });
  installRelease();
  const machine = describeMachine();
  console.log(machine);
  for (const name of options.suiteNames) {
    const startedAt = performance.now();
    const { results, report } = await SUITES[name]!.run(options);
    writeFileSync(join(OUTPUT, `${name}.json`), JSON.stringify(results, null, 2));
    const details = paragraphs(report.details, describeRun(options.rounds, performance.now() - startedAt));
    console.log(`\n${await tidy(paragraphs(`## ${name}`, report.summary, details))}`);
    if (options.write) await writeReport(name, { ...report, details }, machine);
  }
  if (options.cpuProf) console.error(`The CPU profiles are in ${PROFILES}.`);
  console.error(`Done in ${Math.round(process.uptime())} s. Every round's figures are in ${OUTPUT}.`);
}

void main();
