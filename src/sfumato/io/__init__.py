"""Files in and out. A command uses these modules in this order::

    with output.folder("name", path) as folder:          # folder.OutputFolder
        table = read_table(path, reading)                # reader, table
        roles = assign_roles(table, choice)              # roles; also row_names
        X = table.numbers(roles.features)
        scaling = Scaling.fit(X, roles.features, "range")    # scaling
        results = work(scaling.apply(X))
        write_csv(folder.file("results.csv"), with_carried(table, list(roles.carried), results))
        write_xlsx(folder.file("steps.xlsx"), [Sheet(...)])  # writers
        write_summary(folder, table_summary(table, roles) | {"notes": table.notes})
    show_summary(folder, output, lines)                  # sfumato.cli.console

Only `options` and `folder` are light enough to import before a command runs.
"""
