import { conformance } from '../conformance/suite';

conformance('replicated');
