# Everyday pipelines, for some seconds.
$counts = @{}
foreach ($round in 1..6) {
    1..3000 |
        ForEach-Object { [pscustomobject]@{ Id = $_; Name = "item$_"; Tag = $_ % 17 } } |
        Where-Object { $_.Id % 3 -and $_.Name -match '^item\d+$' } |
        Group-Object Tag | Sort-Object Name | ConvertTo-Json -Depth 3 | ConvertFrom-Json |
        ForEach-Object { $counts[$_.Name] += $_.Count }
}
$counts.GetEnumerator() | Sort-Object Name | ForEach-Object { "$($_.Name) $($_.Value)" }
