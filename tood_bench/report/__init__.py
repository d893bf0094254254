"""Tables, figures and one page, from the database alone."""

from tood_bench.report.build import build_report, terminal_tables
from tood_bench.report.export import export_csv, load_cells, load_results

__all__ = ["build_report", "export_csv", "load_cells", "load_results", "terminal_tables"]
