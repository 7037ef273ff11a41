"""The pages for people. They are plain forms that work with no script, and are built only of `views.page.markup.tag`."""
