// An import answers only once it is done, so the form shows that it is under way.
const uploadForm = document.getElementById("upload");
function showImporting(busy) {
  uploadForm.querySelector("button").hidden = busy;
  uploadForm.querySelector("progress").parentElement.hidden = !busy;
}
uploadForm.addEventListener("submit", () => showImporting(true));
addEventListener("pageshow", () => showImporting(false));
