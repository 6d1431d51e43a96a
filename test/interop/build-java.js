// Builds java/ into .cache/interop/, with the real Redisson fetched by Maven.
//
//   if (missingJavaTools().length === 0) {
//     const classPath = buildJava();                          // the driver, Redisson, Gson and a logger
//     spawn('java', ['-cp', classPath, 'Contender.java']);    // Java runs a single source file as it is
//   }
const { spawnSync } = require('node:child_process');
const { readFileSync } = require('node:fs');
const { delimiter, join } = require('node:path');
const { onPath } = require('../support/package-managers');

const POM = join(__dirname, 'java/pom.xml');
const OUTPUT = join(__dirname, '../../.cache/interop');

const missingJavaTools = () => ['java', 'mvn'].filter((tool) => !onPath(tool));

function buildJava() {
  const missing = missingJavaTools();
  if (missing.length > 0) {
    throw new Error(
      `Running Redisson needs a JDK (17 or later) and Maven, but PATH has no ${missing.join(' and no ')}.\n` +
        'Install them, for example with:\n\n  sudo apt-get install default-jdk-headless maven\n',
    );
  }
  const goals = ['compiler:compile', 'dependency:build-classpath'];
  const maven = spawnSync('mvn', ['--batch-mode', '--quiet', '--file', POM, ...goals], { encoding: 'utf8' });
  if (maven.status !== 0) throw new Error(`Maven could not build ${POM}:\n${maven.stdout}${maven.stderr}`);
  return [join(OUTPUT, 'classes'), readFileSync(join(OUTPUT, 'classpath'), 'utf8')].join(delimiter);
}

module.exports = { buildJava, missingJavaTools };
