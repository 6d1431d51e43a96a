import { conformance } from '../conformance/suite';

conformance('cluster');
