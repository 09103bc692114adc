from tools.figures import ROOT, outdated

for file, text in outdated().items():
    file.write_text(text, "utf-8")
    print(f"Wrote {file.relative_to(ROOT)}.")
