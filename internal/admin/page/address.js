// Keeps what is shown in the address, after the "#", so that it can be linked to and outlives a reload:
// the search, "problems" if only those are shown, or one pipeline, with one of its filters open.

const currentView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// Returns a link to the current view with some changes. An empty value removes its key.
function linkTo(changes, from = currentView()) {
  return `#${new URLSearchParams(Object.entries({ ...from, ...changes }).filter(([, value]) => value))}`;
}

const pipelineLink = (pipeline) => linkTo({ pipeline }, {});
const filterLink = (pipeline, filter) => linkTo({ pipeline, filter }, {});

// Changes the address without adding to the browser's history.
function amendView(changes) {
  history.replaceState(null, "", linkTo(changes));
}

