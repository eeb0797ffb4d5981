"""Run the recipes in guides-and-time.md, and draw their figures."""

from draw_recipes import DOCS_DIRECTORY, draw_figure, extract_code, run_code

if __name__ == "__main__":
    preamble, *sections = (DOCS_DIRECTORY / "guides-and-time.md").read_text().split("\n## ")
    for section in filter(extract_code, sections):
        namespace = run_code(extract_code(preamble + section))
        draw_figure(section.partition("\n")[0], namespace["before"], namespace["after"])
