// One test file, so that the suites share one demo and one browser. The last ones fix or stop what the first look at.
import "./suites/screens.js";
import "./suites/navigation.js";
import "./suites/work-actions.js";
import "./suites/rollout-actions.js";
import "./suites/access.js";
import "./suites/isolation.js";
import "./suites/incidents.js";
import "./suites/outages.js";
