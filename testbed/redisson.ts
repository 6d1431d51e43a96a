// The real Redisson, fetched by Maven (pom.xml).
//
//   if (missingJavaTools().length === 0) {
//     const classPath = buildJava();                          // Redisson, Gson and a logger
//     spawn('java', ['-cp', classPath, 'Contender.java']);    // Java runs a single source file as it is
//   }
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onPath } from './package-managers';
import { CACHE, ROOT } from './paths';

const POM = join(ROOT, 'testbed/pom.xml');
const OUTPUT = join(CACHE, 'redisson');

export const missingJavaTools = (): string[] => ['java', 'mvn'].filter((tool) => !onPath(tool));

/** Gives the class path. If a folder of sources is given, they are compiled and are on it too. */
export function buildJava(sources?: string): string {
  const missing = missingJavaTools();
  if (missing.length > 0) {
    throw new Error(
      `Running Redisson needs a JDK (17 or later) and Maven, but PATH has no ${missing.join(' and no ')}.\n` +
        'Install them, for example with:\n\n  sudo apt-get install default-jdk-headless maven\n',
    );
  }
  const goals = [
    'dependency:build-classpath',
    ...(sources ? ['compiler:compile', `-Dsources=${sources}`] : []),
  ];
  const maven = spawnSync('mvn', ['--batch-mode', '--quiet', '--file', POM, ...goals], { encoding: 'utf8' });
  if (maven.status !== 0) throw new Error(`Maven could not build ${POM}:\n${maven.stdout}${maven.stderr}`);
  return [join(OUTPUT, 'classes'), readFileSync(join(OUTPUT, 'classpath'), 'utf8')].join(delimiter);
}
