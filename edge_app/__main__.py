from edge_app.cli import main

main(prog_name="aisled")
